"""Cloud SQL's instances, databases and users."""

import re
from contextlib import suppress
from datetime import datetime
from itertools import combinations
from typing import Any

from msgspec import structs

from driftd.catalog import values
from driftd.catalog.overrides import DURATION, FILLED_IN, IDENTITY, RANGE, Override, choice, default
from driftd.catalog.ranges import covers_addresses
from driftd.catalog.rest.meaning import Case, Caution, Meaning
from driftd.catalog.tree import UNKNOWN, Document
from driftd.model.changes import Change, Edit
from driftd.model.refs import Ref, ref_of

QUOTA = 500

_IP = "settings.ip_configuration"
_ZONES = "settings.location_preference"
_POOL = "settings.read_pool_auto_scale_config"
_BACKUPS = "settings.backup_configuration"
_RELEASE = re.compile(r"\w+\.R(\d{8}\.\d\d_\d\d)")
_MYSQL_8_0 = re.compile(r"MYSQL_8_0(?:_(\d+))?")
_TLS_MODES = ("ALLOW_UNENCRYPTED_AND_ENCRYPTED", "ENCRYPTED_ONLY", "TRUSTED_CLIENT_CERTIFICATE_REQUIRED")
"""The weakest mode is first."""
_OPENED_BY = {
    f"{_IP}.ipv4_enabled": True,
    f"{_IP}.require_ssl": False,
    f"{_IP}.enable_private_path_for_google_cloud_services": True,
    f"{_IP}.psc_config.psc_enabled": True,
    "settings.connector_enforcement": "NOT_REQUIRED",
    "settings.data_api_access": "ALLOW_DATA_API",
}
_CALLERS = (f"{_IP}.private_network", f"{_IP}.psc_config.allowed_consumer_projects", f"{_IP}.psc_config.psc_auto")
"""Each new value of a field that starts with one of these is a further network or project that can connect."""


def _as_instance(raw: Any, owner: Ref) -> str:
    """The API names an instance as PROJECT:NAME, and state may leave its own project out."""
    return values.as_text(raw, owner).removeprefix(f"{owner.project}:")


def _as_disk_type(raw: Any, owner: Ref) -> str:
    return values.as_upper(raw, owner).replace("-", "_")


def _tls_mode(block: Document, _: Ref) -> Any:
    """The providers that have ``require_ssl`` record a mode only if the configuration sets one."""
    mode = block.get("ssl_mode", UNKNOWN)
    return UNKNOWN if not mode and "require_ssl" in block else mode


def _stayed(case: Case, path: str, value: object) -> bool:
    return bool(case.in_state(path) == case.in_cloud(path) == value)


def _disk_grew(case: Case, change: Change) -> Change | None:
    before, after = case.in_state(change.field), case.in_cloud(change.field)
    limit = case.in_cloud("settings.disk_autoresize_limit") or after
    return None if _stayed(case, "settings.disk_autoresize", value=True) and before < after <= limit else change


def _maintained(case: Case, change: Change) -> Change | None:
    """Google rolls out later releases of one database version."""
    before, after = (_RELEASE.fullmatch(str(side)) for side in (change.expected, change.actual))
    version = Change("database_version", case.in_state("database_version"), case.in_cloud("database_version"))
    is_same_version = version.expected == version.actual or not _minor_upgrade(case, version)
    return None if is_same_version and before and after and before[1] < after[1] else change


def _minor_upgrade(case: Case, change: Change) -> Change | None:
    before, after = (_MYSQL_8_0.fullmatch(str(side)) for side in (change.expected, change.actual))
    is_later = before and after and int(before[1] or 0) < int(after[1] or 0)
    return None if is_later and case.in_cloud("settings.auto_upgrade_enabled") else change


def _failed_over(case: Case, change: Change) -> Change | None:
    """After a failover, the standby is in the zone that served before."""
    serving, standby = case.in_cloud("gceZone"), case.in_cloud("secondaryGceZone")
    first, second = case.in_state(f"{_ZONES}.zone"), case.in_state(f"{_ZONES}.secondary_zone")
    has_swapped = standby == first and second in (None, serving)
    follows = change.actual == (serving if change.field == f"{_ZONES}.zone" else standby)
    return None if _stayed(case, "settings.availability_type", "REGIONAL") and has_swapped and follows else change


def _pool_scaled(case: Case, change: Change) -> Change | None:
    least, most = (case.in_cloud(f"{_POOL}.{end}_node_count") for end in ("min", "max"))
    is_scaled = _stayed(case, f"{_POOL}.enabled", value=True) and least <= case.in_cloud(change.field) <= most
    return None if is_scaled else change


def _pool_availability(case: Case, change: Change) -> Change | None:
    """Google sets a read pool's availability by its size, and state keeps the configured value."""
    return None if _stayed(case, "instance_type", "READ_POOL_INSTANCE") else change


def _backup_plan(case: Case, change: Change) -> Change | None:
    """A plan of the Backup and DR service sets the schedule and retention of enhanced backups."""
    is_planned = case.in_state(f"{_BACKUPS}.backup_tier") == case.in_cloud("settings.backupConfiguration.backupTier")
    return None if is_planned and case.in_state(f"{_BACKUPS}.backup_tier") == "ENHANCED" else change


def _own_replicas(case: Case, change: Change) -> Change | None:
    """An apply records a primary before it makes or destroys the replicas. A promoted replica still exists."""

    def is_drift(edit: Edit) -> bool:
        project, _, name = str(edit.after or edit.before).rpartition(":")
        ref = ref_of(f"//{case.kind.host}/projects/{project or case.live.ref.project}/instances/{name}")
        return not case.scan.owners(ref) if edit.after else bool(project or case.scan.live(ref))

    return change.only(is_drift)


def _widens(case: Case, change: Change) -> bool:
    if change.field == f"{_IP}.authorized_networks":
        known = case.in_state(change.field) or ()
        added = (edit.after.get("value", "") for edit in change.edits if edit.after)
        return not covers_addresses(known, added)
    if change.field == f"{_IP}.authorized_networks.expiration_time":
        return any(_lasts_longer(edit.before, edit.after) for edit in change.edits)
    if change.field == f"{_IP}.ssl_mode":
        return (change.actual, change.expected) in list(combinations(_TLS_MODES, 2))
    if change.field.startswith(_CALLERS):
        return any(edit.after for edit in change.edits)
    return (change.field, change.actual) in _OPENED_BY.items()


def _lasts_longer(before: str | None, after: str | None) -> bool:
    with suppress(ValueError, TypeError):
        return before is not None and (not after or datetime.fromisoformat(after) > datetime.fromisoformat(before))
    return True


def _caution(change: Change) -> Caution | None:
    replaces = "replace this instance, and lose its data."
    if change.field == "settings.disk_size" and int(str(change.actual or 0)) > int(str(change.expected or 0)):
        return Caution(f"An apply with the old `disk_size` can {replaces}", "Terraform cannot shrink a disk in place.")
    is_turned_on = change.actual and not change.expected
    if is_turned_on and change.field in (f"{_IP}.private_network", "settings.auto_upgrade_enabled"):
        name = change.field.rpartition(".")[2]
        return Caution(f"An apply without `{name}` would {replaces}", f"Terraform cannot take `{name}` away in place.")
    if change.field == "database_version" and values.is_later_version(change.actual, change.expected):
        return Caution(
            f"An apply with the old `database_version` fails or, with an older provider, would {replaces}",
            "To go back to the old version, restore a backup from before the upgrade to another instance.",
        )
    return None


def _account(user: Document) -> Document:
    """MySQL tells users of one name apart by host, so a user that has one is NAME@HOST. A host may be a range."""
    host = (user.get("host") or "").replace("/", "%2F")
    return {"name": f"{user['name']}@{host}"} if host else {}


def _is_stopped(status: int, message: str) -> bool:
    return status == 400 and "instance is not running" in message


MEANINGS = {
    "instances": Meaning(
        noun="SQL instance",
        console="sql/instances/{name}/overview",
        overrides={
            "master_instance_name replica_names *.failover_dr_replica_name": Override(convert=_as_instance),
            "maintenance_version instance_type *.psa_write_endpoint": FILLED_IN,
            f"{_ZONES}.*zone {_BACKUPS}.start_time {_BACKUPS}.transaction_log_retention_days": FILLED_IN,
            f"{_BACKUPS}.backup_retention_settings.retention_unit": choice("COUNT"),
            "settings.disk_type": Override(convert=_as_disk_type),
            "settings.edition": choice("ENTERPRISE"),
            "settings.availability_type": choice("ZONAL"),
            "settings.connector_enforcement": choice("NOT_REQUIRED"),
            "settings.data_api_access": choice("DISALLOW_DATA_API"),
            "settings.insights_config.query_string_length": default(1024),
            "settings.database_flags settings.connection_pool_config.flags": Override(key="name"),
            f"settings.connection_pool_config {_IP}.psc_config": Override(type="block"),
            f"{_IP}.authorized_networks": Override(key="value"),
            f"{_IP}.authorized_networks.value": RANGE,
            f"{_IP}.ssl_mode": choice(_TLS_MODES[0]),
            "*.ssl_mode": Override(in_state=_tls_mode),
            f"{_IP}.server_ca_mode": choice("GOOGLE_MANAGED_INTERNAL_CA"),
            f"{_IP}.server_certificate_rotation_mode": choice("NO_AUTOMATIC_ROTATION"),
            "*_interval": DURATION,
        },
        state_marks=(f"{_BACKUPS}.backup_tier",),
        api_marks=("gceZone", "secondaryGceZone", "settings.backupConfiguration.backupTier"),
        allowances={
            "settings.disk_size": _disk_grew,
            "maintenance_version": _maintained,
            "database_version": _minor_upgrade,
            f"{_ZONES}.zone {_ZONES}.secondary_zone": _failed_over,
            "node_count": _pool_scaled,
            "settings.availability_type": _pool_availability,
            f"{_BACKUPS}.start_time {_BACKUPS}.*retention*": _backup_plan,
            "replica_names": _own_replicas,
        },
        widens=_widens,
        caution=_caution,
        restoring="Restore a backup to a new instance, and import that. An apply would create an empty one.",
    ),
    "databases": Meaning(
        noun="SQL database",
        console="sql/instances/{instance}/databases",
        restoring="Restore it from a backup of its instance. An apply would create an empty one.",
        overrides={
            "charset collation": FILLED_IN,
            "charset": Override(convert=values.as_lower),
        },
        is_dormant=_is_stopped,
    ),
    "users": Meaning(
        noun="SQL user",
        console="sql/instances/{instance}/users",
        overrides={
            "host": IDENTITY,
            "type": default("BUILT_IN"),
            "password_policy.password_expiration_duration": DURATION,
        },
        # The provider reads the list too. A `get` would need the host as a parameter.
        record=lambda record: structs.replace(record, get=None),
        state=lambda attributes: {**attributes, **_account(attributes)},
        item_names=_account,
        is_dormant=_is_stopped,
    ),
}
