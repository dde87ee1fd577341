"""Which objects, and which facts."""
