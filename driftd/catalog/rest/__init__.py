"""The kinds of the services beside Compute, built from generated records. Nothing here names a service."""
