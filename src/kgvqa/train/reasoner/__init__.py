"""Training the reasoner, and reasoning with it."""
