"""Checks for access that no state declares: firewall and Cloud Armor rules, and SSH keys."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from driftd.catalog.compute.instances import INSTANCES
from driftd.catalog.compute.metadata import LOGINS
from driftd.catalog.compute.networks import FIREWALLS, NETWORKS
from driftd.catalog.compute.policies import DEFAULT_RULE, FIRST_PREDEFINED
from driftd.catalog.compute.projects import PROJECTS
from driftd.catalog.registry import KINDS, kind_of, read_for, value_of
from driftd.catalog.sets import members_of
from driftd.catalog.tree import UNKNOWN, plain
from driftd.checks.check import Check
from driftd.compare import gke
from driftd.compare.evidence import Evidence
from driftd.compare.firewalls import FIREWALL_RULES, POLICIES, RULES, Rule, as_rule, is_default_rule, public_reach
from driftd.compare.traffic import Reach, is_dangerous
from driftd.model.changes import Change, Edit, Member
from driftd.model.findings import Finding, Severity
from driftd.model.reads import UNASKED, Read
from driftd.model.refs import Ref
from driftd.model.resources import Claim, Resource
from driftd.model.text import series

_METADATA_ITEMS = KINDS["projectMetadataItems"]
_WHO = {Reach.EVERYONE: "much or all of the internet", Reach.SOME: "some public addresses"}
_SHOWN = ("source_", "destination_", "target_", "match.", "network_match.")
"""The prefixes of the fields that say what a rule matches. A finding shows those fields."""
_NOT_SHOWN = ("match.layer4_configs.", "match.versioned_expr")
_NO_LIMIT = (("UNSPECIFIED",), ("INSTANCES",))
_NO_EFFECT = ("description", "rule_name", "enable_logging", "log_config.")


def _open_vpc_rules(evidence: Evidence) -> Iterator[tuple[Resource, Ref, Reach]]:
    """Yield each rule in no state that lets public addresses into a managed network, with that network."""
    estate = evidence.estate
    for rule in evidence.listed(FIREWALLS):
        if rule.ref in estate.known or estate.is_uncertain(rule.ref.project):
            continue
        if (network := Ref(value_of(rule, "network"))) in estate.managed and (reach := public_reach(rule)):
            yield rule, network, reach


def _reads_to_excuse(rule: Resource, network: Ref) -> list[Read]:
    return [*gke.rule_reads(rule), *([read_for(network)] if network.name == "default" else ())]


def _rule_reads(evidence: Evidence) -> Iterator[Read]:
    yield from evidence.lists_for(NETWORKS, FIREWALLS)
    yield from evidence.reads_of(POLICIES)
    for rule, network, _ in _open_vpc_rules(evidence):
        yield from _reads_to_excuse(rule, network)


def _vpc_findings(evidence: Evidence) -> Iterator[Finding]:
    clusters = gke.Clusters(evidence)
    for rule, network, reach in _open_vpc_rules(evidence):
        if not all(evidence.answers.get(read, UNASKED).complete for read in _reads_to_excuse(rule, network)):
            continue
        if is_default_rule(rule, evidence.live(network)) or clusters.serves_load_balancer(rule):
            continue
        traffic = as_rule(rule).traffic
        # Its load balancer may be in a project that shares the network and is not scanned.
        is_minor = reach is Reach.SOME or clusters.is_confined(rule)
        changes = _changes(rule, Change("allow", (), traffic), Change("priority", None, value_of(rule, "priority")))
        summary = _rule_summary(f"{_WHO[reach]} into network {network.name}")
        severity = Severity.INFO if is_minor else _severity(reach, traffic)
        yield FIREWALL_UNMANAGED.finding(rule.ref, summary, changes, [network], severity)


def _policy_findings(evidence: Evidence) -> Iterator[Finding]:
    for policy in (claim for kind in POLICIES for claim in evidence.estate.claims(kind)):
        if evidence.estate.is_uncertain(policy.ref.project):
            continue
        parts = [part for part in evidence.parts(policy.ref) if kind_of(part.ref) in RULES]
        strays = {part.ref: part for part in parts if _is_stray(evidence, policy, part.ref)}
        managed = [(int(part.ref.name), as_rule(part)) for part in parts if strays and part.ref not in strays]
        for part in strays.values():
            yield from _policy_finding(evidence, policy.ref, part, managed)


def _policy_finding(
    evidence: Evidence, policy: Ref, part: Resource, managed: Sequence[tuple[int, Rule]]
) -> Iterator[Finding]:
    """Judge one rule in no state. ``managed`` has the priority and content of each of the policy's other rules."""
    rule, priority = as_rule(part), int(part.ref.name)
    if not rule.is_enforced:
        return
    is_firewall, reach = kind_of(part.ref) in FIREWALL_RULES, rule.reach
    severity = _severity(reach, rule.traffic)
    if passed := [at for at, later in managed if at > priority and rule.undercuts(later)]:
        effect = f"traffic past rule {min(passed)} of {kind_of(policy).noun} {policy.name}"
    elif is_firewall and rule.action == "allow" and reach:
        effect = f"{_WHO[reach]} through firewall policy {policy.name}"
        severity = severity if reach is Reach.EVERYONE else Severity.INFO
    else:
        return
    leading = [Change("action", None, rule.action), Change("priority", None, priority)]
    if is_firewall:
        leading.insert(0, Change("match.layer4_configs", (), rule.traffic))
        leading.append(Change("direction", None, value_of(part, "direction")))
    summary = _rule_summary(effect)
    yield FIREWALL_UNMANAGED.finding(part.ref, summary, _changes(part, *leading), [policy], severity)


def _is_stray(evidence: Evidence, policy: Claim, rule: Ref) -> bool:
    # A rule's own entry may name the policy by its numeric ID.
    live = evidence.live(policy.ref)
    by_id = Ref(f"{policy.ref.rpartition('/')[0]}/{live and live.numeric_id}").part(rule.collection, rule.name)
    if not evidence.estate.known.isdisjoint((rule, by_id)):
        return False
    if int(rule.name) >= (FIRST_PREDEFINED if kind_of(rule) in FIREWALL_RULES else DEFAULT_RULE):
        return False
    lists = [listed for field in ("rule", "rules") if (listed := value_of(policy.resource, field)) is not None]
    # A rule that is missing from the policy's own list of rules is a finding on the policy.
    is_copied = any(rule.name in members_of(listed) for listed in lists)
    return not lists or (is_copied and evidence.estate.holds_only_copies(policy))


def _changes(rule: Resource, first: Change, *others: Change) -> list[Change]:
    """Show what a rule matches. The first change also pins the whole rule, so that losing a limit is a change too."""
    values: dict[str, list[str]] = {}
    for field, value in _fields(as_rule(rule).values):
        if not field.startswith(_NO_EFFECT):
            values.setdefault(field, []).append(value)
    whole = Edit(first.edits[0].path[:1], None, values, is_shown_whole=False).masked()
    matched = [
        Change(field, (), tuple(texts))
        for field, texts in values.items()
        if field.startswith(_SHOWN) and not field.startswith(_NOT_SHOWN) and tuple(texts) not in _NO_LIMIT
    ]
    # An expression often holds a shared secret, and no state is there to say so.
    shown = (change.masked() if change.field == "match.expr.expression" else change for change in matched)
    return [replace(first, detail=(*first.edits, whole)), *shown, *others]


def _fields(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Yield each value that is set, after its dotted path."""
    if isinstance(value, Mapping):
        for name, each in value.items():
            yield from _fields(each, f"{path}.{name}" if path else name)
    elif isinstance(value, list):
        for each in value:
            yield from _fields(each, path)
    elif value:
        yield path, plain(value)


def _rule_summary(effect: str) -> str:
    return f"This rule lets {effect}, and is in no state that driftd read."


def _severity(reach: Reach, traffic: tuple[str, ...]) -> Severity:
    return Severity.CRITICAL if reach is Reach.EVERYONE and is_dangerous(traffic) else Severity.WARNING


def _added_keys(evidence: Evidence) -> Iterator[Finding]:
    estate = evidence.estate
    for claim, vm in evidence.pairs(INSTANCES):
        if vm.ssh_keys:
            yield from _key_finding(claim, vm, [name for name in LOGINS if not _sets(claim, name)])
    for ref in {claim.ref.whole for kind in (PROJECTS, _METADATA_ITEMS) for claim in estate.claims(kind)}:
        owner, project = estate.managed.get(ref), evidence.live(ref)
        if project and not estate.is_uncertain(ref.project):
            names = (name for name in LOGINS if ref.part(_METADATA_ITEMS.collection, name) not in estate.owners)
            yield from _key_finding(owner or ref, project, [n for n in names if not (owner and _sets(owner, n))])


def _sets(claim: Claim, name: str) -> bool:
    """Return whether state sets keys under this name. If it does, an added key is `attribute-drift`."""
    declared = claim.resource.attributes[kind_of(claim.ref).attributes.places["metadata"]]
    return isinstance(declared, Mapping) and declared.get(name) is not UNKNOWN


def _key_finding(subject: Claim | Ref, live: Resource, names: Sequence[str]) -> Iterator[Finding]:
    """Report the keys under ``names``, which no state sets. A change shows the users, and holds each key's digest."""
    changes = []
    for name in names:
        if keys := sorted((user, digest) for held_in, user, digest in live.ssh_keys if held_in == name):
            edits = tuple(
                Edit(("metadata", name, Member(user)), None, digest, (None, user), is_shown_whole=False).masked()
                for user, digest in keys
            )
            changes.append(Change(f"metadata.{name}", (), tuple(dict(keys)), detail=edits))
    if changes:
        users = sorted({user for held_in, user, _ in live.ssh_keys if held_in in names})
        what = "a Windows key" if [change.field for change in changes] == ["metadata.windows-keys"] else "an SSH key"
        summary = f"There is {what} for {series(users)} that is not in state and does not expire within a day."
        yield SSH_KEY_ADDED.finding(subject, summary, changes)


FIREWALL_UNMANAGED = Check(
    name="firewall-unmanaged",
    severities=(Severity.WARNING, Severity.CRITICAL, Severity.INFO),
    meaning=(
        "A rule in no state lets public addresses into a managed network or through a managed firewall policy, or lets "
        "traffic past a managed rule of a firewall or Cloud Armor policy. Critical if everyone gets SSH, RDP or all "
        "ports."
    ),
    causes="Someone added it to debug and did not remove it, or it belongs to a state that driftd was not given.",
    cure="Ask its last writers who needs it. Then delete it, or narrow it and import it.",
    reads=_rule_reads,
    findings=lambda evidence: (*_vpc_findings(evidence), *_policy_findings(evidence)),
    needs_every_state=True,
    relational=True,
)

SSH_KEY_ADDED = Check(
    name="ssh-key-added",
    severities=(Severity.INFO,),
    meaning="A VM or project whose state sets no SSH or Windows keys has one that does not expire within a day.",
    causes="`gcloud compute ssh` or the console added it.",
    cure="Remove the key from the `ssh-keys` metadata, or add it to the configuration.",
    reads=lambda evidence: evidence.reads_to_find((INSTANCES, PROJECTS, _METADATA_ITEMS)),
    findings=_added_keys,
    when_absorbed="An SSH key was added outside Terraform.",
)
