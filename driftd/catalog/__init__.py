"""Where each kind of resource keeps its fields, in Terraform's state and in the API.

The modules at this level are the mechanism. ``compute/`` describes Compute. ``rest/`` builds the kinds of every other
service from its generated records and its module in ``services/``.
"""
