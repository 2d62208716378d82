"""Scan on a schedule, and serve the result."""
