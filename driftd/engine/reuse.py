"""What one scan leaves for the next, to spare it work.

Nothing here stands in for a request. A result is used again only for the same bytes or the same objects.
"""

from dataclasses import dataclass, field

from driftd.compare.comparisons import Comparisons
from driftd.compare.evidence import Evidence
from driftd.ledger.tables import StateRows
from driftd.model.reads import Answer, Read


@dataclass
class Reuse:
    answers: dict[Read, Answer] = field(default_factory=dict)
    """The latest answer to each read, whichever scan made it."""
    comparisons: Comparisons = field(default_factory=Comparisons)
    state_rows: StateRows = field(default_factory=StateRows)

    def keep(self, evidence: Evidence, *, is_full: bool) -> None:
        """Take in a finished scan. Only a full one drops what it did not use, which bounds the memory."""
        if is_full:
            self.answers = {}
            self.comparisons.keep_only(evidence.estate.managed)
        self.answers.update(evidence.answers)
