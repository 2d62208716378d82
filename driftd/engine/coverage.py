"""Count what a scan did and did not compare."""

from collections import Counter, defaultdict
from itertools import filterfalse

from driftd.catalog import PARTIAL_TYPES, is_kind
from driftd.catalog.compute.instances import TEMPLATES
from driftd.checks.existence import MISSING
from driftd.compare.evidence import Evidence
from driftd.model.findings import NO_PROJECT
from driftd.model.refs import Ref
from driftd.model.report import Coverage
from driftd.model.resources import Role, State, once_per_state

_Types = dict[Ref | tuple[Ref, str], str]
"""Each resource's Terraform type. A type that sets only some of a resource's fields has a key of its own."""


def coverage(evidence: Evidence) -> Coverage:
    """Count the resources by type. One counts as compared once it was seen, or is known to be gone."""
    estate = evidence.estate
    gone, unlisted = evidence.missing.certain, set(evidence.not_in_lists)
    by_project: dict[str, Counter[str]] = {project: Counter() for project in sorted(estate.touched_projects)}
    not_compared: Counter[str] = Counter()
    attributes: dict[str, set[str]] = defaultdict(set)
    types: dict[str, _Types] = defaultdict(dict)
    for state in (*estate.superseded, *estate.states):
        for project, held in _types_by_project(state).items():
            if project not in estate.touched_elsewhere:
                types[project] |= held
    for state in estate.states:
        not_compared.update(_never_compared(state))
        for name, keys in state.unread_attributes.items():
            attributes[name] |= keys
    in_scope = estate.touched_projects.union(ref.project for ref in estate.shown_on_parents)
    for project, held in types.items():
        if project not in in_scope:
            not_compared.update(held.values())
            continue
        # Nearly all are managed and listed, and those are counted in bulk.
        others = {*filterfalse(estate.managed.__contains__, held), *(held.keys() & unlisted)}
        if len(others) < len(held):
            by_project[project] += Counter(held.values()) - Counter(held[key] for key in others)
        for key in others:
            ref, place = key[0] if isinstance(key, tuple) else key, project
            if part := estate.shown_on_parents.get(ref):
                ref = next(parent for parent in part.shown_on if parent in estate.owners)
                place = ref.project
            is_checked = ref in estate.managed or (ref in estate.deposed and is_kind(ref, TEMPLATES))
            compared = is_checked and (ref in gone or evidence.live(ref))
            (by_project[place] if compared else not_compared)[held[key]] += 1
    if MISSING.name in evidence.checks:
        not_compared -= Counter(each.type for each in (*estate.deletions, *estate.deletions_elsewhere))
        if estate.deletions:
            by_project[NO_PROJECT] = Counter(each.type for each in estate.deletions)
    return Coverage(
        by_project={project: dict(sorted(counts.items())) for project, counts in by_project.items()},
        not_compared=dict(sorted(not_compared.items())),
        attributes_not_compared={name: len(keys) for name, keys in sorted(attributes.items()) if keys},
    )


@once_per_state
def _types_by_project(state: State) -> dict[str, _Types]:
    return {
        project: {(c.ref, c.type) if c.type in PARTIAL_TYPES else c.ref: c.type for c in claims}
        for project, claims in state.claims_by_project.items()
    }


@once_per_state
def _never_compared(state: State) -> Counter[str]:
    """Count a state's unsupported resources, and each further address that holds the same resource."""
    held = Counter((claim.ref, claim.type) for claim in state.claims if claim.role is Role.MANAGED)
    return Counter(state.unclaimed) + Counter(name for (_, name), times in held.items() for _ in range(times - 1))
