"""What Redis's module adds to its generated records."""

from tests.services.cases import Case, found, scan_cases

PATH = "projects/shop/locations/us-central1"
REDIS = f"//redis.googleapis.com/{PATH}"
REPLICATION = "cross_cluster_replication_config"


def made_primary(secondary, *fields):
    body = {"clusterRole": "PRIMARY", "secondaryClusters": [{"cluster": f"{PATH}/clusters/{secondary}"}]}
    state = {REPLICATION: [{"cluster_role": "NONE", "secondary_clusters": []}]}
    return Case(state, {"crossClusterReplicationConfig": body}, [f"{REPLICATION}.{each}" for each in fields])


def test_instances(tmp_path):
    release = {"maintenance_version": "20231114_00_00"}
    cases = {
        "maintained": Case(release, {"maintenanceVersion": "20240220_00_00"}),
        "older-release": Case(release, {"maintenanceVersion": "20230821_00_00"}, ["maintenance_version"]),
        "failed-over": Case({"location_id": "a"}, {"locationId": "a", "currentLocationId": "b"}),
        "network-by-name": Case({"authorized_network": "n"}, {"authorizedNetwork": "projects/shop/global/networks/n"}),
        "range-chosen": Case({"secondary_ip_range": "auto"}, {"secondaryIpRange": "10.0.0.0/28"}),
        "auth-on": Case({"auth_enabled": True, "auth_string": "hunter2"}, {"authEnabled": True}),
        "auth-off": Case({"auth_enabled": True, "auth_string": "hunter2"}, {}, ["auth_enabled"]),
    }

    report = scan_cases(tmp_path, "google_redis_instance", f"{REDIS}/instances", cases)

    assert {name: found(report, name) for name in cases} == {name: case.expected for name, case in cases.items()}
    assert "hunter2" not in repr(report)


def test_clusters(tmp_path):
    off = {"automatedBackupConfig": {"automatedBackupMode": "DISABLED", "retention": "86400s"}}
    kept = {"automated_backup_config": [{"retention": "86400s"}]}
    cases = {
        "secondary": Case({}, {}),
        "primary": made_primary("secondary"),
        "copied-by-hand": made_primary("stray", "cluster_role", "secondary_clusters"),
        "no-backups": Case({"automated_backup_config": []}, off),
        "backups-stopped": Case(kept, off, ["automated_backup_config.retention"]),
    }

    report = scan_cases(tmp_path, "google_redis_cluster", f"{REDIS}/clusters", cases)

    assert {name: found(report, name) for name in cases} == {name: case.expected for name, case in cases.items()}
