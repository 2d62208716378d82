"""Read Terraform configuration: its roots, where their states are, and what their blocks say.

Nothing is run. The configuration may be a stranger's, and backend settings may hold secrets.
"""
