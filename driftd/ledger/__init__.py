"""The ledger: one SQLite file that keeps findings, states, ignores and the journal between scans."""
