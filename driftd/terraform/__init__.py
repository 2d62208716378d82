"""The declared side of a scan: states and plans, the backends that hold them, and the code that they come from."""
