"""Work out what `revert` writes, without any I/O.

``bodies`` gives the body that a resource should have, ``requests`` the calls that lead to it, and ``body_changes`` the
values that undo needs. A body is the API's JSON for a whole resource, also where only one of its parts changes.
"""


class CannotRevertError(Exception):
    """Something cannot be put back safely. The text is a sentence that says why, and never holds a value."""
