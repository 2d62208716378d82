"""What to tell a person about a finding. It is built once, after triage, and nothing here does I/O."""
