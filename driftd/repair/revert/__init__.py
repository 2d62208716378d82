"""What `revert` writes.

``declared`` reads state's raw values, ``bodies`` gives the body that a resource should have, and ``requests`` the calls
that lead to it. ``attributes`` walks the catalog's tree for ``bodies``, and ``compute`` has the API's exceptions.
``goals`` checks each fresh body before a write. ``undo_values`` finds the values that a write swaps, and ``rewrite``
keeps them for the journal.
"""

from typing import Any

Body = dict[str, Any]
"""A body is the API's JSON for a whole resource, also where only one of its parts changes."""


class CannotRevertError(Exception):
    """Something cannot be put back safely. The text is a sentence that says why, and never holds a value."""
