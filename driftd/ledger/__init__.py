"""One SQLite file. Storage only: what to remember is decided in ``triage``."""
