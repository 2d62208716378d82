"""Whether a provider's version constraint lies inside a range of faulty releases."""

import operator
import re

from driftd.model.findings import Severity
from driftd.model.plans import Version

_CLAUSE = re.compile(r"(~>|>=|<=|!=|>|<|=)?\s*v?(\d+(?:\.\d+){0,2})(?:[-+][\w.+-]+)?")
_COMPARISONS = {">=": operator.ge, "<=": operator.le, "!=": operator.ne, ">": operator.gt, "<": operator.lt}


def exposure(constraint: str, first: Version, fixed: Version) -> Severity | None:
    """Critical if every version that it allows is faulty, warning if some are, and ``None`` if none is."""
    clauses = _clauses(constraint)
    # Whether a version is allowed or faulty changes only at these, so they and their neighbours stand for all.
    edges = [first, fixed, (0, 0, 0), *(_padded(parts) for _, parts in clauses)]
    samples = {
        sample
        for major, minor, patch in edges
        for sample in ((major, minor, patch), (major, minor, patch + 1), (major, minor + 1, 0), (major + 1, 0, 0))
    }
    verdicts = {first <= sample < fixed for sample in samples if all(_allows(*clause, sample) for clause in clauses)}
    if True not in verdicts:
        return None
    return Severity.WARNING if False in verdicts else Severity.CRITICAL


def admits(constraint: str, version: str) -> bool:
    return all(_allows(*clause, _padded(parts)) for _, parts in _clauses(version) for clause in _clauses(constraint))


def _clauses(constraint: str) -> list[tuple[str, tuple[int, ...]]]:
    return [(sign, tuple(map(int, number.split(".")))) for sign, number in _CLAUSE.findall(constraint)]


def _padded(parts: tuple[int, ...]) -> Version:
    major, minor, patch = (*parts, 0, 0)[:3]
    return major, minor, patch


def _allows(sign: str, parts: tuple[int, ...], version: Version) -> bool:
    if sign == "~>":
        fixed = max(1, len(parts) - 1)
        return version >= _padded(parts) and version[:fixed] == parts[:fixed]
    return bool(_COMPARISONS.get(sign, operator.eq)(version, _padded(parts)))
