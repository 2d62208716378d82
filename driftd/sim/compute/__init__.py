"""The simulator's Compute Engine API."""
