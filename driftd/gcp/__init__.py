"""The Compute API, reduced to the model. Every module but ``clients`` and ``package`` is slow to import."""
