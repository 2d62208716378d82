"""Put the results in the docs: the table of runs, the plot and the README's headline."""

import math
import textwrap
from collections.abc import Iterator
from pathlib import Path

from benchmarks.results import Results
from benchmarks.tables import summary

_START, _END = "<!-- Written by make bench. -->\n\n", "\n<!-- End of what it writes. -->"


def publish(results: Results, root: Path) -> None:
    _fill(root / "docs" / "performance.md", summary(results))
    _fill(root / "README.md", textwrap.fill(" ".join(_headline(results)), 120, break_on_hyphens=False) + "\n")
    (root / "docs" / "performance.svg").write_text("\n".join(_plot(results)))


def _fill(page: Path, text: str) -> None:
    before, _, rest = page.read_text().partition(_START)
    if _END not in rest:
        raise SystemExit(f"{page} has lost the comments that mark where the results go.")
    page.write_text(before + _START + text + rest[rest.index(_END) :])


def _headline(results: Results) -> Iterator[str]:
    (size, first), *others = ((size, each) for size, each in results.estates.items() if each.terraform)
    yield (
        f"Against a simulated API, a scan of {size:,} Compute resources is {first.lead:.1f} times as fast as "
        f"`terraform plan -refresh-only`, with {first.scan.requests:,} requests "
        f"to its {first.terraform[10].requests:,}."
    )
    yield from (f"At {size:,} it is {each.lead:.0f} times as fast." for size, each in others)
    for size, mixed in results.mixed.items():
        if mixed.lead:
            yield f"On {size:,} resources of mixed services it is {mixed.lead:.1f} times as fast."
    for size, each in results.estates.items():
        if each.polling:
            seconds = math.ceil(each.polling.slowest_edit)
            yield f"Among {size:,} Compute resources, the daemon reports an edit within {seconds} seconds."


def _plot(results: Results) -> Iterator[str]:
    """Plot wall time against size, both on log scales."""

    def x(size: float) -> float:
        return 70 + 200 * math.log10(size / 1_000)

    def y(seconds: float) -> float:
        return 290 - 65 * math.log10(seconds / 0.1)

    yield '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 340" font-family="sans-serif" font-size="13">'
    yield '<title>Wall time by number of resources</title><rect width="660" height="340" fill="#fff"/>'
    for seconds in (0.1, 1, 10, 100, 1000):
        yield f'<path d="M70 {y(seconds):.0f}H470" stroke="#ddd"/>'
        yield f'<text x="60" y="{y(seconds) + 4:.0f}" text-anchor="end">{seconds:,} s</text>'
    for size in (1_000, 10_000, 100_000):
        yield f'<text x="{x(size):.0f}" y="310" text-anchor="middle">{size:,}</text>'
    yield '<text x="270" y="331" text-anchor="middle">managed resources</text>'
    estates = results.estates.items()
    lines = {
        ("Terraform", "#b3261e"): {size: each.terraform[10].wall for size, each in estates if each.terraform},
        ("driftd scan", "#0b57d0"): {size: each.scan.wall for size, each in estates},
        ("driftd, repeat scan", "#146c2e"): {size: each.repeats.seconds for size, each in estates},
    }
    for row, ((name, colour), walls) in enumerate(lines.items()):
        points = [(x(size), y(wall)) for size, wall in walls.items()]
        line = " ".join(f"{a:.0f},{b:.0f}" for a, b in points)
        yield f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>'
        yield from (f'<circle cx="{a:.0f}" cy="{b:.0f}" r="4" fill="{colour}"/>' for a, b in points)
        yield f'<text x="490" y="{60 + 24 * row}" fill="{colour}">{name}</text>'
    yield "</svg>\n"
