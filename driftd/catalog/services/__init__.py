"""What a provider cannot say of each service beside Compute. A module has the name of its service, and is optional.

It may define:

- ``MEANINGS``, a ``Meaning`` for each kind by its name without the service's
- ``QUOTA``, the reads a minute that a scan of all projects together may make
- ``PROJECT_QUOTA``, the reads a minute in each project, where the API charges those and not the caller
- ``GIVERS``, for each Terraform type that gives grants but is not compared as a grant, a function from its attributes
  to a ``Given``

``audit_names.toml`` says how audit logs name its resources.
"""
