"""Make untrusted text safe to show."""

import re

# Control characters other than the line feed, then direction marks and Unicode's own line breaks.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out what a terminal would obey or hide: escapes, line breaks and direction marks."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def without_controls(text: str) -> str:
    """Spell out only what a terminal would obey, for a format that escapes line feeds itself.

    Unlike ``printable``, this keeps wide spaces and joiners, which ordinary text has in many languages.
    """
    return _CONTROLS.sub(lambda control: printable(control[0]), text)
