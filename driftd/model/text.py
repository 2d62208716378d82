"""Small pieces of wording that several layers share."""

import difflib
from collections.abc import Iterable
from datetime import timedelta


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share(part: int, whole: int, noun: str) -> str:
    """Name a part of a whole as a person would: ``2 of the 5 VMs``, ``all 5 VMs``, ``the only VM`` or ``no VM``."""
    if not part:
        return f"none of the {whole:,} {noun}s" if whole > 1 else f"no {noun}"
    if part < whole:
        return f"{part:,} of the {whole:,} {noun}s"
    return {1: f"the only {noun}", 2: f"both {noun}s"}.get(whole, f"all {whole:,} {noun}s")


def duration(span: timedelta) -> str:
    """Spell a span as settings do, rounded down to its two largest units: ``1h30m``."""
    minutes, seconds = divmod(max(0, int(span.total_seconds())), 60)
    hours, minutes = divmod(minutes, 60)
    amounts = zip((*divmod(hours, 24), minutes, seconds), "dhms", strict=True)
    return "".join([f"{amount}{unit}" for amount, unit in amounts if amount][:2]) or "0s"


def series(words: Iterable[str], most: int = 5) -> str:
    """Join words as ``a, b and c``, and only count those after the first ``most``."""
    items = list(words)
    if len(items) > most:
        items[most:] = [f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def shortened(text: str, most: int) -> str:
    """Cut from the middle, since long names often differ only at the end."""
    return text if len(text) <= most else f"{text[: most // 2 - 3]}...{text[-(most // 2) :]}"


def nearest(word: str, choices: Iterable[str]) -> str:
    return difflib.get_close_matches(word, list(choices), n=1, cutoff=0)[0]
