"""Quote text as Terraform does. JSON's quoting would leave ``${`` open, and has escapes that HCL lacks."""

_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}


def quoted(text: str) -> str:
    """Return the text as an HCL string literal."""
    escaped = visible(text.replace("\\", "\\\\").replace('"', '\\"'))
    return '"' + escaped.replace("${", "$${").replace("%{", "%%{") + '"'


def visible(text: str) -> str:
    """Replace each unprintable character with its HCL escape."""
    return text if text.isprintable() else "".join(c if c.isprintable() else _escape(c) for c in text)


def _escape(character: str) -> str:
    code = ord(character)
    return _ESCAPES.get(character) or (f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}")
