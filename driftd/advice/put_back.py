"""The gcloud commands for changes that an apply may not undo safely: mostly a VM's, and what HCL cannot take away."""

import re
from collections.abc import Sequence

from driftd.advice.commands import PLAIN, change_pool, gcloud
from driftd.catalog.compute.groups import POOLS
from driftd.catalog.compute.instances import BOOT_PARAMS, INSTANCES
from driftd.catalog.compute.networks import FIREWALLS, keeps_lone_range
from driftd.catalog.registry import is_kind, value_of
from driftd.catalog.sets import members_of
from driftd.compare.boot_disks import is_on_disk, related_disk
from driftd.model.advice import Command
from driftd.model.changes import SENSITIVE, Change
from driftd.model.findings import Finding
from driftd.model.refs import REGIONS, Ref, parse_link
from driftd.model.resources import Resource

_SOURCES, _DESTINATIONS = "source_ranges", "destination_ranges"
_OTHER_SOURCES = ("source_tags", "source_service_accounts")
_ACCESS_CONFIG = re.compile(r"network_interface(?:\.(\d+))?\.access_config")


def commands_for(finding: Finding, change: Change, live: Resource | None) -> Sequence[Command]:
    """Return all the commands that undo one change, or none. ``live`` is as for ``plan_undo``."""
    if is_kind(finding.resource, FIREWALLS):
        return _firewall_ranges(finding, change, live)
    if is_kind(finding.resource, POOLS) and change.field == "instances":
        lost, added = (map(Ref, members_of(side)) for side in (change.expected, change.actual))
        return (*change_pool("add", finding.resource, lost), *change_pool("remove", finding.resource, added))
    if not is_kind(vm := finding.resource, INSTANCES):
        return ()
    if change.field.startswith("metadata."):
        return _metadata(vm, change)
    if needs_fetch(change):
        return _public_address(vm, change, live)
    if change.digests:
        return ()
    if is_on_disk(change.field) and not change.field.startswith(f"{BOOT_PARAMS}labels"):
        return _boot_disk(disk, change) if (disk := related_disk(finding)) else ()
    if change.field == "tags":
        return _remove_and_add("instances", vm, "tags", change)
    return _attached_disks(vm, change) if change.field == "attached_disk" else ()


def needs_fetch(change: Change) -> bool:
    """Return whether a VM gained a public address. gcloud can remove one only by the name of its access config."""
    return change.expected is None and bool(_ACCESS_CONFIG.fullmatch(change.field))


def stays_open(finding: Finding, change: Change, live: Resource | None) -> bool:
    """Return whether an apply leaves an added range in the rule. Where the rule was not seen, whether it may."""
    if not is_kind(finding.resource, FIREWALLS) or change.field != _SOURCES:
        return False
    if live is None and change.digests:
        return True
    ranges = members_of(value_of(live, _SOURCES) if live else change.actual)
    # A masked edit still tells a removal from an addition.
    lost = [edit for edit in change.edits if edit.after is None]
    return len(lost) < len(change.edits) and keeps_lone_range(ranges, declared=len(lost))


def _firewall_ranges(finding: Finding, change: Change, live: Resource | None) -> list[Command]:
    """gcloud replaces a whole list, so this needs the live rule, and a change that shows its values."""
    if live is None or change.field not in (_SOURCES, _DESTINATIONS):
        return []
    # A rule with no source is open to everyone, so its other sources come back in the same write.
    fields = (_SOURCES, *_OTHER_SOURCES) if change.field == _SOURCES else (_DESTINATIONS,)
    changes = {each.field: each for each in finding.changes if each.field in fields}
    if any(each.digests for each in changes.values()):
        return []
    wanted = {field: set(members_of(value_of(live, field))) for field in fields}
    for field, each in changes.items():
        wanted[field] = wanted[field].difference(members_of(each.actual)).union(members_of(each.expected))
    flags = [f"--{field.replace('_', '-')}={','.join(sorted(wanted[field]))}" for field in changes]
    return [gcloud("firewall-rules update", finding.resource, *flags)] if any(wanted.values()) else []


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
    if value == SENSITIVE or not PLAIN.fullmatch(f"{key}{value or ''}"):
        return ()
    if value is None:
        return [gcloud("instances remove-metadata", vm, f"--keys={key}")]
    return [gcloud("instances add-metadata", vm, f"--metadata={key}={value}")]


def _remove_and_add(words: str, ref: Ref, flag: str, change: Change) -> Sequence[Command]:
    """Removal comes first, since a resource can have only so many."""
    sides = {"remove": members_of(change.actual), "add": members_of(change.expected)}
    if not all(PLAIN.fullmatch(name) for names in sides.values() for name in names):
        return ()
    return [gcloud(f"{words} {verb}-{flag}", ref, f"--{flag}={','.join(each)}") for verb, each in sides.items() if each]


def _attached_disks(vm: Ref, change: Change) -> Sequence[Command]:
    """Detach added disks of the VM's own project, where gcloud looks. A change lacks how to attach a lost one."""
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
