"""Compute Engine's kinds, with one module for each family of them."""
