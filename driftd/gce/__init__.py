"""The Compute API, reduced to the model. Importing a module here is slow, so do it only when needed."""
