"""Seeded edits to the plain values of a configuration, as many as one plan can tell apart."""

import json
import random
import re
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

_RESOURCE = re.compile(r'resource "(\w+)" "([\w-]+)" \{')
_TOP_LEVEL = re.compile(r'  (?:dynamic ")?(\w+)')
_PLAIN = re.compile(r'(\s+(\w+)\s*= )(true|false|[\d.]+|"[^"$]+"|\["[^$(?]+"\]|\{ \w+ = "[^$(]+" \})')
_CHOICE = re.compile(r'"[A-Z][A-Z\d_]+"')


@dataclass(frozen=True)
class CodeEdit:
    file: Path
    line: int
    block: str
    attribute: str
    text: str


def _values(folder):
    """Yield each plain value's place, with its name and text."""
    for file in sorted(folder.glob("*.tf")):
        block = attribute = None
        for number, line in enumerate(file.read_text().splitlines(), start=1):
            if line[:1].strip():
                block = ".".join(match.groups()) if (match := _RESOURCE.match(line)) else None
            elif match := _TOP_LEVEL.match(line):
                attribute = match[1]
            if block and (match := _PLAIN.fullmatch(line)) and not {attribute, match[2]} & {"count", "for_each"}:
                yield (file, number, block, attribute), *match.groups()


def _another(value, choices):
    """Return a value of the same sort, or nothing."""
    if value in ("true", "false"):
        return json.dumps(value == "false")
    if value[0].isdigit():
        return str(int(value) + 1 if value.isdigit() else float(value) / 2)
    if _CHOICE.search(value):
        return min(choices - {value}, default=None)
    if re.search(r"\d:\d|-cloud/|0/0", value):  # A plan checks times of day, addresses and public images.
        return None
    # Of a range, the last number is the length of its prefix, so change an earlier one.
    if match := re.search(r'[1-9]\d*(?=\.\d+\.\d+\.\d+)|(?<!/)\d+(?=")', value):
        return f"{value[: match.start()]}{int(match[0]) + 1}{value[match.end() :]}"
    return re.sub(r'\w(?=(@[^"]*)?"[^"]*$)', r"\g<0>x", value, count=1)


def seeded_edits(folder, seed):
    """Choose one value to change in each top-level attribute of each block."""
    values, choices, edits = list(_values(folder)), defaultdict(set), defaultdict(list)
    for (_, _, block, attribute), _, name, value in values:
        choices[block.partition(".")[0], attribute, name].add(value)
    for place, start, name, value in values:
        if (other := _another(value, choices[place[2].partition(".")[0], place[3], name])) not in (None, value):
            edits[place[2:]].append(CodeEdit(*place, start + other))
    return list(map(random.Random(seed).choice, edits.values()))


@contextmanager
def edited(edits):
    texts = {file: file.read_text() for file in {edit.file for edit in edits}}
    for file, text in texts.items():
        own = {edit.line: edit.text for edit in edits if edit.file == file}
        file.write_text("".join(f"{own.get(number, line)}\n" for number, line in enumerate(text.splitlines(), start=1)))
    try:
        yield
    finally:
        for file, text in texts.items():
            file.write_text(text)
