"""The simulator's Cloud Logging API, which lists the audit entries that other services leave in the store."""
