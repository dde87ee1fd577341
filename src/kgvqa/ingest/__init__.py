"""One reader a format, and the writing of what it reads."""
