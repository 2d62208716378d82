"""Gather from a scan the facts that guards and warnings rest on."""

from collections import defaultdict
from functools import cached_property

from driftd.config.schema import Config
from driftd.engine.outcome import ScanResult
from driftd.engine.snapshot import Snapshot
from driftd.engine.states import pattern_keys
from driftd.model.accepted import UNKNOWN
from driftd.model.addresses import without_indices
from driftd.model.findings import Basis, Finding
from driftd.model.refs import Ref
from driftd.model.resources import StateVersion
from driftd.triage.risks import Risks
from driftd.triage.rules import IgnoreRules


def risks_of(scan: ScanResult, config: Config) -> Risks:
    snapshot, absorbed = scan.snapshot, scan.memory.absorbed_values
    holders: dict[Ref, list[str]] = defaultdict(list)
    for item in snapshot.items:
        for ref in item.state.refs if item.state else ():
            holders[ref].append(item.name)
    return Risks(
        evidence=snapshot.evidence,
        projects=[(item.name, item.projects) for item in snapshot.items if item.state],
        holders=holders,
        plans={item.name for item in snapshot.items if item.basis is Basis.PLAN},
        versions={item.name: item.version or StateVersion(None) for item in snapshot.items if item.state},
        changing={state.source for state in snapshot.busy},
        old_copies=snapshot.lineages.old_copies | snapshot.lineages.unproven,
        absorbed={(each.resource, each.difference.change.field, each.difference.member) for each in absorbed},
        absorbed_behind={
            record.finding.id: fields
            for record in scan.memory.records
            if (fields := sorted({each.change.field for each in record.differences if each.absorbed_at}))
        },
        why_code_unread=BlockRules(config, snapshot).why_unread,
        template_min_age=config.remediation.template_min_age,
    )


class BlockRules:
    """What a scan knows of the `ignore_changes` of each finding's block."""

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
