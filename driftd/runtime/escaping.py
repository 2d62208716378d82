"""Make untrusted text safe to show."""


def printable(text: str) -> str:
    """Spell out what a terminal would obey or hide: escapes, line breaks and direction marks."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
