"""The path of an attribute, as `ignore_changes` writes it."""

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
