"""Decide when an outage has ended, so that the daemon scans without waiting for its schedule."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from driftd.model.gaps import Reason
from driftd.model.report import Report

_OUTAGES = (Reason.UNREACHABLE, Reason.API_ERROR, Reason.TIMEOUT)


@dataclass
class CatchUp:
    """Asks for a scan once a project answers polls again, or answers them although the last scan could not reach it.

    Each such scan doubles the wait for the next, so a fault that stays or keeps coming back adds few scans.
    """

    _failing: set[str] = field(default_factory=set)
    _is_owed: bool = False
    _polls_since_scan: int = 0
    _polls_to_wait: int = 0

    def scanned(self) -> None:
        self._is_owed, self._polls_since_scan = False, 0

    def is_due(self, feed_reads: Mapping[str, bool], report: Report) -> bool:
        """Take note of a poll, which says whether each project that it asked was read. Return whether to scan now."""
        working = {project for project, is_read in feed_reads.items() if is_read}
        unreached = {gap.project for gap in report.gaps if gap.reason in _OUTAGES and not gap.accepted}
        self._is_owed |= bool(working & (self._failing | unreached))
        self._failing = self._failing.union(feed_reads) - working
        self._polls_since_scan += 1
        if not self._is_owed:
            self._polls_to_wait = max(0, self._polls_to_wait - bool(working))
        elif self._polls_since_scan > self._polls_to_wait:
            self._polls_to_wait = 2 * self._polls_to_wait + 1
            return True
        return False
