"""The two sources of the change feed. A failure becomes the answer's problem, never an exception."""
