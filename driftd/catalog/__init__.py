"""Where each kind of resource keeps its fields, in Terraform's state and in the API.

The modules at this level are the mechanism. Each service has a folder, which ``registry.py`` lists.
"""
