"""The simulator's Cloud Logging API, and the audit entries that writes leave there."""
