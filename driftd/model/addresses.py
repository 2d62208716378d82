"""Terraform's own spellings: addresses, attribute paths and quoted text."""

import json
import re

AttributePath = tuple[str | int, ...]

_KEY = r'\[\s*(\d{1,9}|"(?:[^"\\]|\\.)*")\s*\]'
_STEP = re.compile(rf"\s*(?:\.\s*([\w-]+)|{_KEY})")


def attribute_path(text: str) -> AttributePath:
    """Split a path such as ``disk[0].labels["env"]`` into its steps, or raise ValueError."""
    if not re.fullmatch(f"(?:{_STEP.pattern})+", dotted := f".{text.strip()}"):
        raise ValueError('write an attribute\'s path, such as labels["env"] or disk[0].source_image')
    steps = _STEP.findall(dotted)
    return tuple(json.loads(key) if key else int(name) if name.isdecimal() else name for name, key in steps)


def without_indices(address: str) -> str:
    """Return the address of a block, given that of one of its instances."""
    return re.sub(r'\[(\d+|"(\\.|[^"\\])*")\]', "", address)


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
