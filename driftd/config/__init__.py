"""Settings: what they are, and how flags, variables and a file combine."""
