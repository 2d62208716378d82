"""What a scan knows of the `ignore_changes` of each finding's block."""

from functools import cached_property

from driftd.config.schema import Config
from driftd.engine.snapshot import Snapshot
from driftd.engine.states import pattern_keys
from driftd.model.findings import Finding
from driftd.model.rules import UNKNOWN
from driftd.model.text import without_indices
from driftd.triage.rules import IgnoreRules


class BlockRules:
    def __init__(self, config: Config, snapshot: Snapshot) -> None:
        self._snapshot, evidence = snapshot, snapshot.evidence
        rules = (rule for rule in (*config.ignore, *snapshot.ignore_changes) if rule.ignore_changes)
        self._rules = IgnoreRules(rules, evidence.estate, evidence.now.date())

    def why_unread(self, finding: Finding) -> str | None:
        """Return why the code that has the finding's block could not be read, if it could not."""
        unknown = (rule for rule in self._rules.covering(finding) if rule.ignore_changes == UNKNOWN)
        return next((rule.note or "by a rule" for rule in unknown), None)

    def is_known(self, finding: Finding) -> bool:
        """Return whether code, a rule or the source gives the block's `ignore_changes`. With no block, it has none."""
        claim = self._snapshot.evidence.estate.managed.get(finding.subject)
        if claim is None or claim.source in self._vouched_for or self._rules.covering(finding):
            return True
        origin = self._snapshot.origins.get(claim.source)
        if origin and origin.is_guess:
            return not origin.is_distant and any(root.location(without_indices(claim.address)) for root in origin.roots)
        return origin is not None and origin.root.has_code

    @cached_property
    def _vouched_for(self) -> set[str]:
        """The names of the states whose source sets ``ignore_changes_known``."""
        entries = (entry for entry in self._snapshot.scope.states if entry.ignore_changes_known)
        keys = {key for entry in entries for key in pattern_keys(entry)}
        return {item.name for item in self._snapshot.items if not keys.isdisjoint(item.patterns)}
