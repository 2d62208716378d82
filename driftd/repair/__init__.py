"""Plan repairs for findings, guard them, make them and undo them. No other package can write to the cloud."""
