"""What Cloud SQL's module adds to its generated records."""

import pytest

from tests.services.cases import DRIFT, WIDENED, Case, found, scan_cases, scan_objects

INSTANCES = "//sqladmin.googleapis.com/projects/shop/instances"
IP = "settings.ip_configuration"
ZONE = "settings.location_preference.zone"
PLAIN, TLS, MUTUAL = "ALLOW_UNENCRYPTED_AND_ENCRYPTED", "ENCRYPTED_ONLY", "TRUSTED_CLIENT_CERTIFICATE_REQUIRED"
MAY, JUNE = "MYSQL_8_0_31.R20240527.01_12", "MYSQL_8_0_31.R20240620.00_02"


def settings(state, body, *fields, check=DRIFT, top=({}, {})):
    return Case({"settings": [state], **top[0]}, {"settings": body, **top[1]}, list(fields), check)


def ip(state, body, field=None, check=WIDENED):
    fields = [f"{IP}.{field}"] if field else []
    return settings({"ip_configuration": [state]}, {"ipConfiguration": body}, *fields, check=check)


def networks(before, after, check=WIDENED):
    state, body = ([{"value": each} for each in side] for side in (before, after))
    return ip({"authorized_networks": state}, {"authorizedNetworks": body}, check and "authorized_networks", check)


def expiry(after, check):
    state = {"authorized_networks": [{"value": "192.0.2.0/24", "expiration_time": "2030-01-01T00:00:00Z"}]}
    body = {"authorizedNetworks": [{"value": "192.0.2.0/24", "expirationTime": after}]}
    return ip(state, body, "authorized_networks.expiration_time", check)


def disk(size, *fields, grows=True, limit=0):
    state = {"disk_size": 20, "disk_autoresize": grows, "disk_autoresize_limit": limit}
    body = {"dataDiskSizeGb": str(size), "storageAutoResize": grows, "storageAutoResizeLimit": str(limit)}
    return settings(state, body, *fields)


def moved(availability, standby, *fields):
    state = {"availability_type": availability, "location_preference": [{"zone": "a", "secondary_zone": ""}]}
    body = {"availabilityType": availability, "locationPreference": {"zone": "b", "secondaryZone": standby}}
    return settings(state, body, *fields, top=({}, {"gceZone": "b", "secondaryGceZone": standby}))


def upgraded(version, *fields, by_itself=True):
    top = {"database_version": "MYSQL_8_0_36"}, {"databaseVersion": version}
    return settings({"auto_upgrade_enabled": by_itself}, {"autoUpgradeEnabled": by_itself}, *fields, top=top)


def pool(nodes, *fields, scales=True):
    state = {"read_pool_auto_scale_config": [{"enabled": scales, "min_node_count": 1, "max_node_count": 4}]}
    body = {"readPoolAutoScaleConfig": {"enabled": scales, "minNodeCount": 1, "maxNodeCount": 4}}
    return settings(state, body, *fields, top=({"node_count": 2}, {"nodeCount": nodes}))


def regional(sort, *fields):
    top = {"instance_type": sort}, {"instanceType": sort}
    return settings({"availability_type": "ZONAL"}, {"availabilityType": "REGIONAL"}, *fields, top=top)


def backups(tier, *fields):
    state = {"backup_configuration": [{"backup_tier": tier, "start_time": "01:00"}]}
    return settings(state, {"backupConfiguration": {"backupTier": tier, "startTime": "02:00"}}, *fields)


CASES = {
    "disk-grew": disk(30),
    "disk-resized": disk(30, "settings.disk_size", grows=False),
    "disk-past-its-limit": disk(30, "settings.disk_size", limit=25),
    "disk-shrunk": disk(10, "settings.disk_size"),
    "maintained": Case({"maintenance_version": MAY}, {"maintenanceVersion": JUNE}),
    "older-release": Case({"maintenance_version": JUNE}, {"maintenanceVersion": MAY}, ["maintenance_version"]),
    "other-engine": Case(
        {"database_version": "MYSQL_5_7", "maintenance_version": MAY},
        {"databaseVersion": "MYSQL_8_0", "maintenanceVersion": JUNE},
        ["database_version", "maintenance_version"],
    ),
    "minor-upgrade": upgraded("MYSQL_8_0_40"),
    "minor-upgrade-by-hand": upgraded("MYSQL_8_0_40", "database_version", by_itself=False),
    "major-upgrade": upgraded("MYSQL_8_4", "database_version"),
    "failed-over": moved("REGIONAL", "a"),
    "moved": moved("REGIONAL", "c", ZONE),
    "zonal-moved": moved("ZONAL", "", ZONE),
    "pool-scaled": pool(4),
    "pool-past-its-limit": pool(5, "node_count"),
    "pool-resized": pool(4, "node_count", scales=False),
    "pool-availability": regional("READ_POOL_INSTANCE"),
    "made-regional": regional("CLOUD_SQL_INSTANCE", "settings.availability_type"),
    "backup-plan": backups("ENHANCED"),
    "backup-moved": backups("STANDARD", "settings.backup_configuration.start_time"),
    "replica": Case({"master_instance_name": "primary"}, {"masterInstanceName": "shop:primary"}),
    "primary": Case({"replica_names": []}, {"replicaNames": ["replica"]}),
    "replica-by-hand": Case({"replica_names": []}, {"replicaNames": ["stray"]}, ["replica_names"]),
    "replica-destroyed": Case({"replica_names": ["gone"]}, {}),
    "replica-promoted": Case({"replica_names": ["stray"]}, {}, ["replica_names"]),
    "defaults-spelled-out": settings(
        {"connector_enforcement": "", "data_api_access": "", "edition": "", "disk_type": "pd-ssd"},
        {"connectorEnforcement": "NOT_REQUIRED", "dataApiAccess": "DATA_API_ACCESS_UNSPECIFIED"}
        | {"edition": "ENTERPRISE", "dataDiskType": "PD_SSD"},
    ),
    "flag": settings(
        {"database_flags": [{"name": "log_connections", "value": "on"}]},
        {"databaseFlags": [{"name": "log_connections", "value": "off"}]},
        "settings.database_flags.value",
    ),
    "opened": networks([], ["0.0.0.0/0"]),
    "range-grown": networks(["192.0.2.0/25"], ["192.0.2.0/24"]),
    "range-shrunk": networks(["192.0.2.0/24"], ["192.0.2.0/25"], DRIFT),
    "range-removed": networks(["192.0.2.0/24"], [], DRIFT),
    "range-respelled": networks(["192.0.2.1"], ["192.0.2.1/32"], None),
    "never-expires": expiry("", WIDENED),
    "expires-later": expiry("2031-01-01T00:00:00Z", WIDENED),
    "expires-sooner": expiry("2029-01-01T00:00:00Z", DRIFT),
    "made-public": ip({"ipv4_enabled": False}, {"ipv4Enabled": True}, "ipv4_enabled"),
    "made-private": ip({"ipv4_enabled": True}, {}, "ipv4_enabled", DRIFT),
    "tls-off": ip({"ssl_mode": TLS}, {}, "ssl_mode"),
    "tls-weaker": ip({"ssl_mode": MUTUAL}, {"sslMode": TLS}, "ssl_mode"),
    "tls-stronger": ip({"ssl_mode": PLAIN}, {"sslMode": TLS}, "ssl_mode", DRIFT),
    "old-provider": ip({"ssl_mode": "", "require_ssl": True}, {"sslMode": MUTUAL, "requireSsl": True}),
    "old-provider-tls-off": ip({"require_ssl": True}, {"sslMode": PLAIN}, "require_ssl"),
    "consumer-added": ip(
        {"psc_config": [{"allowed_consumer_projects": ["a"]}]},
        {"pscConfig": {"allowedConsumerProjects": ["a", "b"]}},
        "psc_config.allowed_consumer_projects",
    ),
    "no-connector": settings(
        {"connector_enforcement": "REQUIRED"}, {}, "settings.connector_enforcement", check=WIDENED
    ),
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder, others = tmp_path_factory.mktemp("sql"), {f"{INSTANCES}/stray": {"name": "stray"}}
    return scan_cases(folder, "google_sql_database_instance", INSTANCES, CASES, has_bare_names=True, others=others)


@pytest.mark.parametrize("name", CASES)
def test_an_instance_has_drifted_only_where_google_did_not_act(report, name):
    assert found(report, name) == CASES[name].expected


def user(label, host, **more):
    return f"google_sql_user.{label}", {"project": "shop", "instance": "db", "name": "app", "host": host, **more}


def test_users_of_one_name_are_told_apart_by_host(tmp_path):
    checked = [{"enable_failed_attempts_check": True}]
    objects = [user("none", ""), user("any", "%"), user("six", "::1"), user("gone", "10.0.0.1")]
    objects.append(user("range", "10.0.0.0/8", password_policy=checked, password="hunter2"))
    hosts = enumerate(["", "%", "::1", "10.0.0.0/8"])
    bodies = {f"{INSTANCES}/db/users/app-{n}": {"name": "app", "host": host} for n, host in hosts}

    report = scan_objects(tmp_path, objects, bodies)

    assert report.coverage.compared == {"google_sql_user": 5}
    assert {(each.resource.name, each.check) for each in report.findings} == {
        ("app@10.0.0.1", "resource-missing"),
        ("app@10.0.0.0%2F8", DRIFT),
    }
    assert "hunter2" not in repr(report)


@pytest.mark.parametrize("is_stopped", [True, False], ids=["stopped", "deleted"])
def test_what_is_in_an_instance_is_missing_if_that_is_deleted_but_not_if_it_is_stopped(tmp_path, is_stopped):
    objects = [user("app", ""), ("google_sql_database.app", {"project": "shop", "instance": "db", "name": "app"})]
    bodies = {f"{INSTANCES}/db": {"name": "db", "settings": {"activationPolicy": "NEVER"}}} if is_stopped else {}

    report = scan_objects(tmp_path, objects, bodies)

    assert [each.check for each in report.findings] == ([] if is_stopped else ["resource-missing"] * 2)
    assert bool(report.coverage.compared) is not is_stopped
