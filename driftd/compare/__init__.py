"""Put the states and the cloud side by side, and work out who else may set a field. Nothing here does I/O."""
