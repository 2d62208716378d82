"""What ``driftd explain`` prints."""

from collections.abc import Iterable, Iterator

from rich.text import Text

from driftd.checks.check import Check
from driftd.report.layout import wrapped


def overview(checks: Iterable[Check]) -> Iterator[Text]:
    for check in checks:
        yield _title(check)
        yield from wrapped(check.meaning, "  ")


def detail(check: Check) -> Iterator[Text]:
    yield _title(check)
    for heading, text in (("Meaning", check.meaning), ("Usual causes", check.causes), ("What to do", check.cure)):
        yield Text()
        yield Text(heading, "bold")
        yield from wrapped(text, "  ")


def _title(check: Check) -> Text:
    return Text.assemble((check.name, "bold"), f" ({' or '.join(check.severities)})")
