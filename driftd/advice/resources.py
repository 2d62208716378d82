"""Advice on whether a resource exists, which state owns it, and its labels."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from driftd.advice import hcl
from driftd.advice.block_hcl import keep_option
from driftd.advice.commands import PLAIN, TERRAFORM, gcloud, terraform_apply
from driftd.advice.context import Context, once_per_report
from driftd.catalog import applies
from driftd.catalog.compute.instances import TEMPLATES
from driftd.catalog.registry import is_kind, kind_of, value_of
from driftd.checks import labels
from driftd.checks.unmanaged import UNMANAGED
from driftd.compare.boot_disks import changed_resource
from driftd.model.addresses import without_indices
from driftd.model.advice import Advice, Command, Option
from driftd.model.changes import Change
from driftd.model.findings import Basis, Finding
from driftd.model.refs import GLOBAL, Ref
from driftd.model.resources import Resource
from driftd.triage.adopted import adopted_fields, is_declared


def missing(finding: Finding, context: Context) -> Advice:
    if (declared := is_declared(finding, context.evidence)) is False:
        keep = Option("The code no longer declares it, so it needs no edit.")
        return Advice(undo=Option("Declare it again, and apply."), keep=keep)
    keep = Option("If the deletion was meant, remove it from the configuration.")
    if restoring := applies.restoring(finding.block_type):
        return Advice(undo=Option(restoring), keep=keep)
    undo = "Create it again."
    if finding.basis is Basis.HISTORY and not declared:
        undo = f"If the configuration still declares it, `{context.program(finding)} apply` creates it again."
    return Advice(undo=Option(undo, (terraform_apply(f"-target={finding.address}"),)), keep=keep)


def replaced(finding: Finding, _: Context) -> Advice:
    refresh = terraform_apply("-refresh-only", f"-target={finding.address}")
    return Advice(keep=Option("Check that the new one is what you want, then record it in state.", (refresh,)))


def claimed_twice(finding: Finding, context: Context) -> Advice | None:
    if len(claims := context.evidence.estate.owners.get(finding.subject, ())) < 2:
        return None
    sentence = f"Keep it in one state. To give it up in {claims[-1].source}, delete its block there and forget it."
    return Advice(undo=Option(sentence, ((TERRAFORM, "state", "rm", claims[-1].address),)))


def unmanaged(finding: Finding, context: Context) -> Advice | None:
    if not (address := _import_addresses(context).get(finding.resource)):
        return None
    block = hcl.block("import", [("to", address), *hcl.attribute("id", finding.resource)])
    keep = "Add this block and a resource to match. A plan with `-generate-config-out=FILE` drafts one."
    return Advice(undo=Option("Delete it if nothing uses it."), keep=Option(keep, hcl="\n".join(hcl.aligned(block))))


@once_per_report
def _import_addresses(context: Context) -> dict[Ref, str]:
    """Choose where to import each unmanaged resource. No two get one address, nor one that a state has.

    A shard or a partial scan does not see the other projects' resources, so with several the project is always named.
    """
    evidence = context.evidence
    lives = (evidence.live(finding.resource) for finding in context.findings if finding.check == UNMANAGED.name)
    types = {live.ref: _type_to_import(live) for live in lives if live and not kind_of(live.ref).part}
    taken = {without_indices(claim.address) for state in evidence.estate.states for claim in state.claims}
    sharing, addresses = Counter((type_name, ref.project, ref.name) for ref, type_name in types.items()), {}
    for ref, type_name in sorted(types.items()):
        words = [ref.name]
        words += [ref.location] if sharing[type_name, ref.project, ref.name] > 1 and ref.scope_type != GLOBAL else []
        words += [ref.project] if len(evidence.estate.all_projects) > 1 else []
        label = re.sub(r"\W|^(?=\d)", "_", "_".join(words), flags=re.ASCII)
        first = f"{type_name}.{label}"
        choices = itertools.chain([first], (f"{first}_{number}" for number in itertools.count(2)))
        addresses[ref] = next(address for address in choices if address not in taken)
        taken.add(addresses[ref])
    return addresses


def _type_to_import(resource: Resource) -> str:
    kind = kind_of(resource.ref)
    usual, *others = kind.scope_of(resource.ref).terraform_types
    if kind.name == "sslCertificates" and others and value_of(resource, "type") == "MANAGED":
        return "google_compute_managed_ssl_certificate"
    # The usual type would leave the policy's rules in no state.
    if kind.name == "networkFirewallPolicies" and value_of(resource, "rule"):
        return f"{usual}_with_rules"
    return usual


def label_drift(finding: Finding, context: Context) -> Advice:
    if is_kind(finding.resource, TEMPLATES):
        undo = Option("A template cannot be changed, so replace it.", (terraform_apply(f"-replace={finding.address}"),))
    else:
        commands = _label_updates(finding) or (terraform_apply(f"-target={finding.address}"),)
        is_adopted = adopted_fields(finding, context.evidence)
        undo = Option(f"Put the labels back{', first in the code' if is_adopted else ''}.", commands)
    return Advice(undo=undo, keep=keep_option(finding, context.evidence))


def label_unmanaged(finding: Finding, context: Context) -> Advice:
    keep = keep_option(finding, context.evidence, without_hcl="Add what should stay to `labels` or to an ignore rule.")
    return Advice(undo=Option("Remove the labels that should not stay.", _label_updates(finding)), keep=keep)


def _label_updates(finding: Finding) -> tuple[Command, ...]:
    """Return one command for each resource that has the labels, or none unless they put everything right."""
    by_resource: dict[Ref | None, list[Change]] = defaultdict(list)
    for change in finding.changes:
        by_resource[changed_resource(finding, change)].append(change)
    commands = [_label_update(ref, changes) if ref else () for ref, changes in by_resource.items()]
    return tuple(commands) if all(commands) else ()


def _label_update(ref: Ref, changes: Sequence[Change]) -> Command:
    wanted = {labels.key_of(change): str(change.expected or "") for change in changes}
    # The provider reads a resource's own empty label as no label, but not a boot disk's.
    removed = {labels.key_of(c) for c in changes if c.expected is None or (labels.is_own(c) and not c.expected)}
    group = kind_of(ref).gcloud
    if not group or not all(PLAIN.fullmatch(key + value) for key, value in wanted.items()):
        return ()
    flags = {
        "--update-labels": ",".join(f"{key}={value}" for key, value in wanted.items() if key not in removed),
        "--remove-labels": ",".join(key for key in wanted if key in removed),
    }
    return gcloud(f"{group} update", ref, *(f"{flag}={text}" for flag, text in flags.items() if text))
