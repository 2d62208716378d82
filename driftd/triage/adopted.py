"""Tell which of a finding's drift the code has adopted, whether or not that has been applied."""

from collections.abc import Callable
from dataclasses import replace

from driftd.compare.coded import coded
from driftd.compare.evidence import Evidence
from driftd.model.changes import Change
from driftd.model.code import Code
from driftd.model.findings import Finding
from driftd.model.resources import Claim
from driftd.triage.differences import has_actual_value, split


def own_claim(finding: Finding, evidence: Evidence) -> Claim | None:
    """Return the claim of the finding's own block, with the sensitive marks of all objects that share it."""
    claim = evidence.estate.managed.get(finding.resource)
    if claim is None:
        return None
    own = next((each for each in claim.joined or (claim,) if each.address == finding.address), None)
    return claim.with_joined_secrets(own) if own and claim.joined else own


def in_code(finding: Finding, evidence: Evidence) -> tuple[Code, str] | None:
    """Return the code of a finding's state, and the address that its instance has there."""
    code = evidence.estate.code_of(finding.source or "", or_likely=True)
    addresses = code.destinations(finding.address) if code and finding.address else set()
    return (code, addresses.pop()) if code and len(addresses) == 1 else None


def is_declared(finding: Finding, evidence: Evidence) -> bool | None:
    """Return whether the code still has the finding's instance, or ``None`` if that is unknown."""
    found = in_code(finding, evidence)
    return found[0].declares(found[1]) if found else None


def adopted_fields(finding: Finding, evidence: Evidence, extent: Callable[[list[bool]], bool] = all) -> list[str]:
    """Return the changed fields whose live value the code already has, in any spelling.

    With ``any`` as the ``extent``, one adopted member of a set is enough.
    """
    claim, found = own_claim(finding, evidence), in_code(finding, evidence)
    instance = found[0].instance(found[1]) if found else None
    if not (claim and instance and claim.type == instance.type):
        return []
    own, held = coded(claim, instance), claim.resource

    def is_adopted(change: Change) -> bool:
        # A field that the catalog cannot look up has no value either, so a missing value counts only if state has one.
        answers = [
            has_actual_value(own.claim.resource, each)
            and (change.actual not in (None, "") or not has_actual_value(held, each))
            for each in split(replace(finding, changes=(change,)))
        ]
        return bool(answers) and extent(answers)

    return [change.field for change in finding.changes if own.fixes(change.field) and is_adopted(change)]
