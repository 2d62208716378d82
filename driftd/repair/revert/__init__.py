"""What `revert` writes.

``bodies`` gives the body that a resource should have, ``requests`` the calls that lead to it, and ``undo_values`` what
the journal keeps. They do no I/O. ``attributes`` walks the catalog's tree for them, and ``compute`` has the exceptions.
"""

from typing import Any

Body = dict[str, Any]
"""A body is the API's JSON for a whole resource, also where only one of its parts changes."""


class CannotRevertError(Exception):
    """Something cannot be put back safely. The text is a sentence that says why, and never holds a value."""
