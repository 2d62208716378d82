"""Put text into Markdown so that it stays text."""

import re
from collections.abc import Iterable

from driftd.runtime.escaping import printable


def text(words: str) -> str:
    """Escape markup, and break up what GitHub would turn into a link, a mention or an issue reference."""
    escaped = re.sub(r"[\\`*_\[\]<>|&~$#]|:(?=\S)|(?<=www)\.", r"\\\g<0>", printable(words))
    return re.sub(r"[@#]", r"\g<0>&#8203;", escaped)


def prose(words: str) -> str:
    """Escape a sentence, and keep what is between backticks as code. In a table cell, use ``text`` instead."""
    parts = re.split(r"(?<![^ (])`([^`]+)`(?!`)", words)
    return "".join(code(part) if number % 2 else text(part) for number, part in enumerate(parts))


def code(words: str) -> str:
    words = printable(words)
    ticks, pad = _ticks(words, 1), " " * ("`" in words)
    return f"{ticks}{pad}{words}{pad}{ticks}"


def fenced(language: str, lines: Iterable[str]) -> str:
    body = "\n".join(map(printable, lines))
    fence = _ticks(body, 3)
    return f"{fence}{language}\n{body}\n{fence}"


def table(columns: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = list(columns)
    body = (f"| {' | '.join(map(text, row))} |" for row in rows)
    return "\n".join([f"| {' | '.join(head)} |", "|" + "---|" * len(head), *body])


def _ticks(words: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", words))])
