"""The services beside Compute: which types are covered, how each is read, and the files that record it.

They share Compute's bodies and facts. The simulator has no model of them, so the provider reads each body from a server
that only repeats it.
"""
