"""The checks that are about particular Compute Engine resources."""
