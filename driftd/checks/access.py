"""Ways in that no state declares: a firewall rule that is open to everyone, and an SSH key."""

from collections.abc import Iterator

from driftd.catalog import value_of
from driftd.catalog.instances import INSTANCES
from driftd.catalog.vpc import FIREWALLS, NETWORKS
from driftd.checks.check import Check, Wording
from driftd.checks.commands import gcloud
from driftd.checks.evidence import Evidence
from driftd.checks.exposure import is_open_to_everyone, opens_remote_login
from driftd.model.findings import Change, Finding, Severity
from driftd.model.refs import Ref
from driftd.model.text import count, series


def _open_rules(evidence: Evidence) -> Iterator[Finding]:
    estate, states = evidence.estate, count(len(evidence.estate.states), "state")
    for rule in evidence.listed(FIREWALLS):
        network = Ref(value_of(rule, "network"))
        is_ours_to_judge = network in estate.managed and rule.ref.project not in estate.uncertain
        if not is_ours_to_judge or rule.service_owned or rule.ref in estate.known or not is_open_to_everyone(rule):
            continue
        changes = [Change(field, (), value_of(rule, field)) for field in ("allow", "source_ranges")]
        wording = Wording(
            f"Lets every address into network {network.name}, and is not in the {states} read.",
            "Find out who needs it. Then disable it, or narrow it and import it.",
            (gcloud("firewall-rules update", rule.ref, "--disabled"),),
        )
        severity = Severity.CRITICAL if opens_remote_login(rule) else Severity.WARNING
        yield FIREWALL_UNMANAGED.finding(rule.ref, wording, changes, [network], severity)


def _added_keys(evidence: Evidence) -> Iterator[Finding]:
    for claim, live in evidence.pairs(INSTANCES):
        # Where state sets keys, any other is `attribute-drift`.
        if live.ssh_users and value_of(claim.resource, "metadata.ssh-keys") is None:
            users = tuple(sorted(live.ssh_users))
            wording = Wording(
                f"Has an SSH key that does not expire, for {series(users)}. Its state sets none.",
                "Remove the key from the VM's `ssh-keys` metadata, or add it to the configuration.",
            )
            yield SSH_KEY_ADDED.finding(claim, wording, [Change("metadata.ssh-keys", (), users)])


FIREWALL_UNMANAGED = Check(
    name="firewall-unmanaged",
    severities=(Severity.WARNING, Severity.CRITICAL),
    meaning="A rule in no state lets every address into a managed network. Critical if SSH or RDP is among its ports.",
    causes="Someone added it to debug and did not remove it, or it belongs to a state that driftd was not given.",
    cure="Find out who needs it, from the audit log. Then delete it, or narrow it and import it.",
    reads=lambda evidence: evidence.lists_for(NETWORKS, FIREWALLS),
    findings=_open_rules,
    needs_every_state=True,
    relational=True,
)

SSH_KEY_ADDED = Check(
    name="ssh-key-added",
    severities=(Severity.INFO,),
    meaning="A VM whose state sets no SSH keys has one that does not expire.",
    causes="`gcloud compute ssh` or the console added it. A refresh copies it into state, which ends the finding.",
    cure="Remove the key from the VM's `ssh-keys` metadata, or add it to the configuration.",
    reads=lambda evidence: evidence.lists_for(INSTANCES, INSTANCES),
    findings=_added_keys,
)
