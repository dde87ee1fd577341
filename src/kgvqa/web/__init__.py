"""The web page: it calls the Python interface, and shows what that returns."""
