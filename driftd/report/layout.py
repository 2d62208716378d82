"""Lines for a terminal or a pipe. Text goes in as ``Text``, so none of it is read as markup.

Lines break only between words. A name that is too long for its line passes the width, so that grep finds it.
"""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from rich.cells import cell_len
from rich.style import StyleType
from rich.text import Text

from driftd.model.advice import Command
from driftd.runtime.escaping import printable

_LABEL = 14
_AS_DECLARED = ("expected", "removed", "after", "adds")
_FLAG = re.compile(r"--[\w-]+")
# The key in an address such as vm["a b"] may have spaces.
_WORD = re.compile(r' *(?:\["(?:\\.|[^"\\]){0,200}"\]|[^ ])+')


@dataclass(frozen=True, slots=True)
class Layout:
    width: int = 80
    is_terminal: bool = False
    """A terminal wraps at its edge, so there a long name loses its indent to stay on one line."""

    def heading(self, name: str, number: int, style: str) -> Text:
        return Text(f"{name.upper()} ({number:,}) ".ljust(self.width, "-"), style)

    def title(self, name: str, identifier: str, mark: str = "") -> Text:
        line = Text.assemble((name, "bold"), (mark and f" ({mark})", "bold magenta"))
        return line.append(f" {identifier}".rjust(self.width - len(line)), "dim")

    def row(self, label: str, text: str, style: StyleType = "") -> Iterator[Text]:
        return self.wrapped(text, f"  {label}".ljust(_LABEL), style)

    def fits(self, value: str) -> bool:
        """Return whether a row with this value takes one line."""
        return _LABEL + cell_len(printable(value)) <= self.width

    def name_row(self, label: str, name: str, style: StyleType = "") -> Iterator[Text]:
        """Lay out a row whose value is never wrapped, even at a space."""
        return self._filled([printable(name)], f"  {label}".ljust(_LABEL), style)

    def entry(self, identifier: str, names: Iterable[str]) -> Iterator[Text]:
        """Lay out one entry of a list. In a pipe it is one line, so that grep shows all its names."""
        words, lead = [f"  {printable(name)}" for name in names], f"    {identifier}  "
        return self._filled(words if self.is_terminal else ["".join(words)], lead, "")

    def wrapped(self, text: str, lead: str = "", style: StyleType = "") -> Iterator[Text]:
        """Wrap text. ``lead`` starts the first line, and the other lines are indented to match."""
        return self._filled(_WORD.findall(printable(text).rstrip(" ")), lead, style)

    def _filled(self, words: Iterable[str], lead: str, style: StyleType) -> Iterator[Text]:
        """Fill lines with words, each of which includes the spaces before it."""
        lines, room = [""], self.width - len(lead)
        for word in words:
            if lines[-1] and cell_len(lines[-1] + word) > room:
                lines.append("")
            lines[-1] += word if lines[-1] else word.lstrip(" ")
        for number, line in enumerate(lines):
            start = " " * len(lead) if number else lead
            if self.is_terminal and room < (length := cell_len(line)) <= self.width:
                if start.strip():
                    yield Text(start.rstrip(), "dim")
                start = " " * (self.width - length)
            yield Text.assemble((start, "dim"), (line, style))

    def change(self, field: str, sides: Mapping[str, str], *, is_short: bool = False) -> Iterator[Text]:
        """Lay out a field with a row for each side of its change. If ``is_short``, one line has all that fits it."""
        styles = {word: "green" if word in _AS_DECLARED else "red" for word in sides}
        leads = {word: "" if word == "value" else f"{word} " for word in sides}
        parts = (Text.assemble((leads[word], "dim"), (printable(text), styles[word])) for word, text in sides.items())
        line = Text.assemble(("  field".ljust(_LABEL), "dim"), f"{printable(field)}: ", Text(", ").join(parts))
        if is_short and line.cell_len <= self.width:
            yield line
            return
        yield from self.name_row("field", field)
        for word, text in sides.items():
            yield from self.row(f"  {word}", text, styles[word])

    def command(self, command: Command, label: str = "") -> Iterator[Text]:
        """Lay out a command, beside a label if it has one."""
        lead = f"  {label}".ljust(_LABEL - 1) if label else " " * 3
        for number, line in enumerate(self._shell_lines(command, lead)):
            yield Text(line, "cyan") if number else Text.assemble((lead, "dim"), (line[len(lead) :], "cyan"))

    def _shell_lines(self, command: Command, line: str) -> Iterator[str]:
        """Break a command between its arguments, with backslashes, so that it can be pasted. ``line`` starts it."""
        for at, argument in enumerate(self._arguments(command)):
            if at and cell_len(f"{line} {argument} \\") > self.width:
                yield f"{line} \\"
                spare = self.width - cell_len(f" {argument} \\")
                line = " " * (min(5, spare) if self.is_terminal and spare >= 0 else 5)
            line += f" {argument}"
        yield line

    def _arguments(self, command: Command) -> list[str]:
        """Quote a command's arguments, and join each flag to its value where one line can hold both."""
        arguments: list[str] = []
        for argument in (shlex.quote(printable(each)) for each in command):
            is_value = arguments and _FLAG.fullmatch(arguments[-1]) and not argument.startswith("-")
            if is_value and cell_len(f"      {arguments[-1]} {argument} \\") <= self.width:
                arguments[-1] += f" {argument}"
            else:
                arguments.append(argument)
        return arguments


PIPE = Layout()
