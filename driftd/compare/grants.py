"""Say who gives each grant of a policy: a state, Google, or nobody that driftd knows."""

from collections.abc import Iterator, Sequence

from driftd.catalog.entry import Kind
from driftd.catalog.grants import GRANTS, RECORDED, Grant, grant_at
from driftd.catalog.registry import KINDS, kind_of, value_of
from driftd.catalog.sets import members_of
from driftd.compare import agents
from driftd.compare.estate import Estate
from driftd.compare.evidence import Evidence
from driftd.model.changes import Change, Edit
from driftd.model.reads import UNASKED, Get, ListParts, Read
from driftd.model.refs import AUDIT_CONFIGS, BINDINGS, MEMBERS, POLICY, Ref
from driftd.model.resources import Claim

_SORTS = frozenset(layout.collection for layout, _ in GRANTS.values())
_HIERARCHY = "cloudresourcemanager.googleapis.com"
"""Projects, folders and organisations are at this host. Google gives its agents their roles on those."""


def is_grant(kind: Kind) -> bool:
    return kind.collection in _SORTS


def is_authoritative(kind: Kind) -> bool:
    """Return whether an apply of this kind removes the members that it does not list."""
    return kind.collection in (BINDINGS, POLICY)


def policy_read(whole: Ref) -> Read:
    return ListParts(whole, "getIamPolicy")


def grant_in(subject: Ref, member: str) -> Grant | None:
    """Return the grant that a member of a binding, or an entry of a policy, stands for. An audit config is none."""
    return grant_at(f"{subject.name}/{member}" if subject.collection == BINDINGS else member)


def claims_on(estate: Estate, whole: Ref) -> Sequence[Claim]:
    """Return what all the states hold of a resource's policy."""
    return [claim for claim in estate.iam_claims.get(whole, ()) if claim.ref.collection in _SORTS]


def _given(estate: Estate, whole: Ref, *sorts: str) -> set[Grant | None]:
    """Return what the states give on a resource, by these sorts of grant or by a type of another sort."""
    given = {grant_at(key or "") for key in estate.shared_fields.get(whole, {}).get(MEMBERS, ())}
    for claim in claims_on(estate, whole):
        if (sort := claim.ref.collection) == MEMBERS and sort in sorts:
            given.add(grant_at(claim.ref.name))
        elif sort in sorts:
            listed = value_of(claim.resource, "members" if sort == BINDINGS else "policy_data")
            given.update(grant_in(claim.ref, member) for member in members_of(listed))
    return given


def _can_have_grants(kind: Kind) -> bool:
    return not kind.part and f"{kind.name}.{MEMBERS}" in KINDS


def reads(evidence: Evidence) -> Iterator[Read]:
    """Yield the reads that show the policy of each of the ``watched`` resources."""
    kinds = evidence.estate.kinds
    yield from evidence.reads_to_find(k for k in kinds if is_grant(k) or (not k.is_compute and _can_have_grants(k)))
    yield from map(policy_read, watched(evidence))


def watched(evidence: Evidence) -> dict[Ref, Claim]:
    """Return each resource whose policy is judged, with its own claim or else that of a grant on it.

    Compute has far too many resources to ask for each one's policy, so those count only if state has a grant on them.
    """
    estate = evidence.estate
    found = {claim.ref.whole: claim for kind in filter(is_grant, estate.kinds) for claim in estate.claims(kind)}
    found = {whole: estate.managed.get(whole, claim) for whole, claim in found.items()}
    for kind in estate.kinds:
        if not kind.is_compute and _can_have_grants(kind):
            found |= {claim.ref: claim for claim, _ in evidence.pairs(kind)}
    return found


def is_watched(evidence: Evidence, whole: Ref) -> bool:
    """Return whether a state still manages the resource or a grant on it, and it is not known to be gone."""
    is_managed = not whole.is_compute and whole in evidence.estate.owners
    return (is_managed and whole not in evidence.missing.certain) or bool(claims_on(evidence.estate, whole))


def strays(evidence: Evidence) -> Iterator[tuple[Claim, Ref, Grant]]:
    """Yield each live grant that no state gives, after the claim from ``watched`` and the resource that it is on.

    A deleted principal has no access, and what a managed binding or policy gains is a finding on that.
    """
    estate = evidence.estate
    for whole, claim in watched(evidence).items():
        parts = evidence.answers.get(policy_read(whole), UNASKED).parts
        live = [part.name for part in parts if part not in estate.owners and part.collection == MEMBERS]
        if not live or estate.is_uncertain(whole.project):
            continue
        given = _given(estate, whole, MEMBERS, BINDINGS, POLICY)
        given.update(map(grant_at, evidence.added_to(whole, RECORDED)))
        for grant in map(grant_at, live):
            if grant and grant not in given and not grant.is_deleted and not _is_drift(evidence, whole, grant):
                yield claim, whole, grant


def _is_drift(evidence: Evidence, whole: Ref, grant: Grant) -> bool:
    holders = whole.part(BINDINGS, grant.binding), whole.part(POLICY, "policy")
    return "access-widened" in evidence.checks and any(ref in evidence.estate.managed for ref in holders)


def number_reads(whole: Ref, grant: Grant) -> list[Read]:
    """Return the read that gives a project's number, if the grant would be Google's with the right one."""
    is_project = whole.host == _HIERARCHY and whole.name == whole.project
    has_number = is_project and (agents.agent_number(grant) or agents.default_account_number(grant))
    return [Get(whole)] if has_number else []


def _may_have_number(evidence: Evidence, whole: Ref, number: str | None) -> bool:
    """A project that could not be read may have any number. That failure is reported by itself."""
    if number is None or whole.host != _HIERARCHY:
        return False
    if whole.name != whole.project:
        return number == whole.name
    live = evidence.live(whole)
    return number == live.numeric_id if live else not evidence.lookup(whole).complete


def is_googles(evidence: Evidence, whole: Ref, grant: Grant) -> bool:
    number = agents.agent_number(grant) or agents.default_account_number(grant)
    defaults = (each.format(project=whole.project) for each in kind_of(whole).default_grants)
    return grant.key in defaults or _may_have_number(evidence, whole, number)


def gained(subject: Ref, change: Change) -> list[Grant]:
    """Return the grants that a change of a binding or policy adds."""
    return list(filter(None, (grant_in(subject, edit.after) for edit in change.edits if edit.after)))


def unexcused(evidence: Evidence, claim: Claim, changes: Sequence[Change]) -> list[Change]:
    """Drop what a binding or policy gained from a narrower resource in any state, or from Google for an agent.

    A default grant is made only at creation, so one that comes back is a person's work.
    """
    estate, whole = evidence.estate, claim.ref.whole
    narrower = (MEMBERS, BINDINGS) if kind_of(claim.ref).collection == POLICY else (MEMBERS,)
    given = _given(estate, whole, *narrower) if changes else set()

    def is_drift(edit: Edit) -> bool:
        if not edit.after:
            return True
        if estate.is_uncertain(whole.project):
            return False
        if (grant := grant_in(claim.ref, edit.after)) is None:
            return whole.part(AUDIT_CONFIGS, edit.after.split("/")[1] if "/" in edit.after else "") not in estate.owners
        return grant not in given and not _may_have_number(evidence, whole, agents.agent_number(grant))

    return list(filter(None, (change.only(is_drift) for change in changes)))
