"""One scan, from the configured sources to a report. Start at ``pipeline``."""
