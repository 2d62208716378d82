"""What to do about a finding, in labelled parts: warning, fix, undo and keep."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

Command = tuple[str, ...]
"""A command as an argument list. Reports quote it for the shell."""


class Explained(str):
    """A warning in full. A short report shows ``brief`` in its place, and ``reason`` once for all findings."""

    __slots__ = ("brief", "reason")
    brief: str
    reason: str


def explained(full: str, *, brief: str, reason: str) -> Explained:
    warning = Explained(full)
    warning.brief, warning.reason = brief, reason
    return warning


@dataclass(frozen=True, slots=True)
class Option:
    """One way to end a finding. It is false if there is no such way."""

    sentence: str = ""
    commands: tuple[Command, ...] = ()
    hcl: str | None = None
    """HCL to write before any of the commands is run."""
    place: str | None = None
    """The block that the HCL goes into, with its file and line if those are known."""
    is_plain: bool = False
    """This is a fix with no condition or exception, so a short report shows only its command."""

    def __bool__(self) -> bool:
        return bool(self.sentence)

    @property
    def text(self) -> str:
        """The sentence, followed by the place."""
        return f"{self.sentence} The block is {self.place}." if self.place else self.sentence


@dataclass(frozen=True, slots=True)
class Advice:
    warnings: tuple[str, ...] = ()
    """What to know before running any of the commands."""
    undo: Option = Option()
    """How to put the cloud back as it was declared."""
    keep: Option = Option()
    """How to keep the change, whether it is in the cloud or in a plan."""
    fix: Option = Option()
    """How to have driftd put the cloud back, if it would. It is shown first, and ``undo`` is then the other way."""

    @property
    def options(self) -> list[tuple[str, Option]]:
        """The options that exist, each after its label."""
        labelled = (("Fix", self.fix), ("Undo", self.undo), ("Keep", self.keep))
        return [(label, option) for label, option in labelled if option]

    @property
    def commands(self) -> tuple[Command, ...]:
        """The commands of ``undo`` and then of ``keep``."""
        return (*self.undo.commands, *self.keep.commands)

    def without_code(self) -> "Advice":
        """Drop the commands and HCL, for a finding whose changes are no longer those that they were written for."""
        undo, keep = (replace(option, commands=(), hcl=None, place=None) for option in (self.undo, self.keep))
        return Advice(self.warnings, undo, keep)

    def without_fix(self) -> "Advice":
        return replace(self, fix=Option())

    def lines(self, *, with_code: bool = True) -> Iterator[str]:
        """Yield each part under its label, and after it any HCL and commands of its own."""
        if self.warnings:
            yield f"Warning: {' '.join(self.warnings)}"
        for label, option in self.options:
            yield f"{label}: {option.text}"
            if with_code:
                yield from option.hcl.split("\n") if option.hcl else ()
                yield from map(shlex.join, option.commands)

    def __str__(self) -> str:
        return "\n".join(self.lines())
