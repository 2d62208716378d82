"""The gcloud commands for changes that an apply may not undo safely: mostly a VM's, and what HCL cannot take away."""

import re
from collections.abc import Callable, Sequence

from driftd.advice import firewall_ranges
from driftd.advice.commands import add_to_pool, gcloud, remove_from_pool
from driftd.catalog import is_kind
from driftd.catalog.compute.groups import POOLS
from driftd.catalog.compute.instances import BOOT_PARAMS, INSTANCES
from driftd.catalog.compute.networks import FIREWALLS
from driftd.catalog.sets import members_of
from driftd.compare.boot_disks import SETTINGS, named_disk, param_of
from driftd.model.changes import SENSITIVE, Change
from driftd.model.findings import Command, Finding
from driftd.model.refs import REGIONS, Ref, parse_link
from driftd.model.resources import Resource

# Anything else could change the meaning of gcloud's comma-separated flags.
_PLAIN = re.compile(r"[\w-]+")
_ACCESS_CONFIG = re.compile(r"network_interface(?:\.(\d+))?\.access_config")


def commands_for(finding: Finding, change: Change, live: Resource | None) -> Sequence[Command]:
    """All that it takes to undo one change, or nothing. ``live`` is as for ``cure_of``."""
    if is_kind(finding.resource, FIREWALLS):
        return firewall_ranges.commands_for(finding, change, live)
    if is_kind(finding.resource, POOLS) and change.field == "instances":
        lost, added = (map(Ref, members_of(side)) for side in (change.expected, change.actual))
        return (*add_to_pool(finding.resource, lost), *remove_from_pool(finding.resource, added))
    if not is_kind(vm := finding.resource, INSTANCES):
        return ()
    if change.field.startswith("metadata."):
        return _metadata(vm, change)
    if needs_fetch(change):
        return _public_address(vm, change, live)
    if change.digests:
        return ()
    if param_of(change.field) in SETTINGS:
        return _boot_disk(disk, change) if (disk := named_disk(finding)) else ()
    return _SETS[change.field](vm, change) if change.field in _SETS else ()


def needs_fetch(change: Change) -> bool:
    """Whether a VM has gained a public address, which gcloud can remove only by the name of its access config."""
    return change.expected is None and bool(_ACCESS_CONFIG.fullmatch(change.field))


def _public_address(vm: Ref, change: Change, fetched: Resource | None) -> Sequence[Command]:
    place = int("".join(filter(str.isdecimal, change.field)) or 0)
    return [
        gcloud("instances delete-access-config", vm, f"--network-interface={nic}", f"--access-config-name={name}")
        for nic, name in (fetched.access_configs[place : place + 1] if fetched else ())
        if nic and name
    ]


def _metadata(vm: Ref, change: Change) -> Sequence[Command]:
    """A value can be put back only if the change shows it."""
    key, value = change.field.removeprefix("metadata."), change.expected
    if value == SENSITIVE or not _PLAIN.fullmatch(f"{key}{value or ''}"):
        return ()
    if value is None:
        return [gcloud("instances remove-metadata", vm, f"--keys={key}")]
    return [gcloud("instances add-metadata", vm, f"--metadata={key}={value}")]


def _remove_and_add(words: str, ref: Ref, flag: str, change: Change) -> Sequence[Command]:
    """Removal comes first, since a resource can have only so many."""
    sides = {"remove": members_of(change.actual), "add": members_of(change.expected)}
    if not all(_PLAIN.fullmatch(name) for names in sides.values() for name in names):
        return ()
    return [gcloud(f"{words} {verb}-{flag}", ref, f"--{flag}={','.join(each)}") for verb, each in sides.items() if each]


def _attached_disks(vm: Ref, change: Change) -> Sequence[Command]:
    """Only added ones: a change does not say how a lost one was attached. gcloud looks in the VM's own project."""
    disks = [disk for link in members_of(change.actual) if (disk := parse_link(link)) and disk.project == vm.project]
    if change.expected or len(disks) < len(members_of(change.actual)):
        return ()
    scopes = ("regional" if disk.scope_type == REGIONS else "zonal" for disk in disks)
    return [
        gcloud("instances detach-disk", vm, f"--disk={disk.name}", f"--disk-scope={scope}")
        for disk, scope in zip(disks, scopes, strict=True)
    ]


def _boot_disk(disk: Ref, change: Change) -> Sequence[Command]:
    flag = change.field.removeprefix(BOOT_PARAMS).replace("_", "-")
    if flag == "resource-policies":
        return _remove_and_add("disks", disk, flag, change)
    return [gcloud("disks update", disk, f"--{flag}={change.expected}")]


_SETS: dict[str, Callable[[Ref, Change], Sequence[Command]]] = {
    "tags": lambda vm, change: _remove_and_add("instances", vm, "tags", change),
    "attached_disk": _attached_disks,
}
