"""Group the findings of a mass edit (the same change to many resources), so that a report shows it once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from driftd.model.advice import Advice, Command, Explained
from driftd.model.changes import Change
from driftd.model.findings import Finding
from driftd.model.report import Report
from driftd.model.text import count
from driftd.report import summary, writers
from driftd.runtime.escaping import printable

FEWEST = 3
_MOST_FIXES = 5
_MOST_IN_ONE_FIX = 10
"""A command with more IDs is hard to read, and the default of ``remediation.max_actions`` would refuse it."""
VARIES = "(listed with each resource)"


@dataclass(frozen=True, slots=True)
class GroupOption:
    """The fix, undo or keep of a group's advice, with the HCL and commands of its first few findings."""

    label: str
    text: str
    snippets: list[str]
    commands: list[Command]
    rest: str = ""
    """How to fix the findings that the command does not name."""


@dataclass(frozen=True)
class FindingGroup:
    """One finding, or several that differ only in their resources, writers and expected values."""

    findings: Sequence[Finding]
    mark: str = ""
    """``new`` or ``changed`` since the last scan, or else empty."""

    @property
    def first(self) -> Finding:
        return self.findings[0]

    @property
    def is_single(self) -> bool:
        return len(self.findings) == 1

    @cached_property
    def changes(self) -> list[Change]:
        return [replace(c, expected=VARIES) if at in self._varying else c for at, c in enumerate(self.first.changes)]

    @cached_property
    def source(self) -> str | None:
        """The state or plan of the findings, if they share one."""
        return self.first.source if self._is_same(lambda finding: finding.source) else None

    @cached_property
    def location(self) -> str | None:
        """The file and line of the findings, if they share them."""
        return str(self.first.location) if self.first.location and self._is_same(lambda f: f.location) else None

    def names(self, finding: Finding) -> list[str]:
        """Return the names and values that set one finding apart from the rest of the group."""
        own = (finding.resource, finding.address, not self.location and finding.location)
        expected = (
            f"expected {finding.changes[at].field}: {summary.shown(finding.changes[at].expected, finding.resource)}"
            for at in self._varying
        )
        last = (not self.source and finding.source, finding.fingerprint and f"fingerprint {finding.fingerprint}")
        return [*map(str, filter(None, (*own, *last))), *expected]

    @cached_property
    def by_writer(self) -> list[list[Finding]]:
        """The findings, split by who wrote to their resources and how. The smallest list is first."""
        groups: dict[Hashable, list[Finding]] = defaultdict(list)
        for finding in self.findings:
            groups[finding.changed_by and writers.author(writers.fitting_first(finding)[0])].append(finding)
        return sorted(groups.values(), key=len)

    @property
    def warning(self) -> str:
        return " ".join(self.first.advice_parts.warnings)

    @property
    def brief_warning(self) -> str:
        """The warnings without their ``reasons``."""
        return " ".join(
            each.brief if isinstance(each, Explained) else each for each in self.first.advice_parts.warnings
        )

    @property
    def reasons(self) -> list[str]:
        return [each.reason for each in self.first.advice_parts.warnings if isinstance(each, Explained)]

    @cached_property
    def options(self) -> list[GroupOption]:
        return [self._fix() if label == "Fix" else self._option(label) for label, _ in self.first.advice_parts.options]

    def _fix(self) -> GroupOption:
        """Join the findings' commands into one. It selects by ID, since a pattern could match other findings too."""
        fix, size = self.first.advice_parts.fix, len(self.findings)
        if self.is_single:
            return GroupOption("Fix", fix.text, [], list(fix.commands))
        frames = set(map(_around_id, self.findings))
        if size <= _MOST_IN_ONE_FIX and len(frames) == 1 and (frame := frames.pop()):
            ids = (word for finding in self.findings for word in ("--finding", finding.id))
            return GroupOption("Fix", fix.text, [], [(*frame[0], *ids, *frame[1])])
        rest = f"That fixes one of the {size:,}. Add `--finding ID` for each of the others"
        rest += f", and `--max-actions {size}`." if size > _MOST_IN_ONE_FIX else "."
        return GroupOption("Fix", fix.text, [], list(fix.commands), rest)

    def _option(self, label: str) -> GroupOption:
        every = [dict(finding.advice_parts.options)[label] for finding in self.findings]
        first, shown = every[0], every[:_MOST_FIXES]
        has_one_place = len({option.place for option in every}) == 1
        text = first.text if has_one_place else f"For {self.first.title}, and likewise the rest: {first.text}"
        hcl = [
            (f.address or f.title, option.hcl) for f, option in zip(self.findings, shown, strict=False) if option.hcl
        ]
        if len({snippet for _, snippet in hcl}) == 1:
            snippets = [hcl[0][1]]
        else:
            snippets = [f"# For {printable(name)}:\n{snippet}" for name, snippet in hcl]
        commands = [command for own in dict.fromkeys(option.commands for option in shown) for command in own]
        return GroupOption(label, text, snippets, commands)

    @cached_property
    def other_fixes(self) -> str | None:
        """A sentence that counts the findings whose code to undo or keep ``options`` leaves out, if any."""
        shown = {code for finding in self.findings[:_MOST_FIXES] for code in _code(finding.advice_parts)}
        left = sum(not _code(finding.advice_parts) <= shown for finding in self.findings[_MOST_FIXES:])
        return f"`--format json` has the commands and HCL for {count(left, 'more resource')}." if left else None

    @cached_property
    def _varying(self) -> list[int]:
        sides = zip(*([change.expected for change in finding.changes] for finding in self.findings), strict=True)
        return [at for at, side in enumerate(sides) if len(set(side)) > 1 and not summary.moves(self.first.changes[at])]

    def _is_same(self, fact: Callable[[Finding], Hashable]) -> bool:
        return len(set(map(fact, self.findings))) == 1


def sections(report: Report) -> Iterator[tuple[str, list[FindingGroup]]]:
    """Yield each section's groups. Within a severity, new or changed ones come first, and then the smallest."""
    for name, findings in summary.sections(report):
        alike: dict[tuple[str, Hashable], list[Finding]] = defaultdict(list)
        for finding in findings:
            alike[_mark(finding, report), group_key(finding)].append(finding)
        groups = [
            FindingGroup(members, mark)
            for (mark, _), same in alike.items()
            for members in ([same] if len(same) >= FEWEST else ([finding] for finding in same))
        ]
        yield name, sorted(groups, key=lambda group: (group.first.severity.rank, not group.mark, len(group.findings)))


def total(groups: Sequence[FindingGroup]) -> int:
    return sum(len(group.findings) for group in groups)


def _mark(finding: Finding, report: Report) -> str:
    if finding.reopened or (report.changed and finding.id in report.changed):
        return "changed"
    return "new" if report.opened and finding.id in report.opened else ""


def _code(advice: Advice) -> set[Hashable]:
    options = advice.without_fix().options
    return {(label, code) for label, option in options for code in (option.hcl, option.commands) if code}


def _around_id(finding: Finding) -> tuple[Command, Command] | None:
    """Return the words of a finding's fix before and after its ``--finding ID``."""
    match finding.advice_parts.fix.commands:
        case [command] if finding.id in command:
            at = command.index(finding.id)
            return command[: at - 1], command[at + 1 :]
    return None


def group_key(finding: Finding) -> Hashable:
    """Return what the findings of a group share. The advice is part of it, so that no warning is ever hidden."""
    changes = tuple(
        (change.field, tuple(summary.moves(change).items()) or change.actual, change.digests and change.digests[1])
        for change in finding.changes
    )
    advice = finding.advice_parts
    sentences = (advice.warnings, advice.fix.sentence, advice.undo.sentence, advice.keep.sentence)
    return finding.check, finding.severity, finding.basis, finding.message, changes, sentences
