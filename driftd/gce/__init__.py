"""The Compute API, reduced to the model. Importing a module here takes seconds, so do it only when needed."""

import gc

# Collecting while the client's thousands of classes are made adds a third to the import's time.
_was_collecting = gc.isenabled()
gc.disable()
try:
    from google.cloud import compute_v1  # noqa: F401
finally:
    if _was_collecting:
        gc.enable()
