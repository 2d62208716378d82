"""The states and the cloud side by side, and who else may set a field. Nothing here does I/O."""
