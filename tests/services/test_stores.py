"""What the modules of Storage, DNS, Secret Manager, KMS and Artifact Registry add to their generated records."""

from datetime import UTC, datetime

import pytest

from driftd.sim import Simulator
from tests.estate import scan
from tests.services.worlds import NUMBER, project, state_of, with_parents

NOW = datetime(2026, 3, 10, 12, tzinfo=UTC)
PAYLOAD = "hunter2-payload"
EARLIER, LATER = "2026-01-01T00:00:00.123456Z", "2026-02-01T00:00:00.123456Z"
DRIFT, WIDENED, MISSING, REPLACED = "attribute-drift", "access-widened", "resource-missing", "resource-replaced"


def bucket(state, body):
    state = {"id": "NAME", "name": "NAME", "project": "shop", **state}
    return "storage_bucket", "storage", "b/NAME", state, {"name": "NAME", "projectNumber": NUMBER, **body}


def prevention(before, after):
    return bucket({"public_access_prevention": before}, {"iamConfiguration": {"publicAccessPrevention": after}})


def soft_delete(before, after):
    policy = [] if before is None else [{"retention_duration_seconds": before}]
    return bucket({"soft_delete_policy": policy}, {"softDeletePolicy": {"retentionDurationSeconds": str(after)}})


def with_state(before, condition):
    rules = [{"condition": [{"with_state": before}]}]
    return bucket({"lifecycle_rule": rules}, {"lifecycle": {"rule": [{"condition": {"age": 1, **condition}}]}})


def ip_filter(before, after):
    sources = [{"allowed_ip_cidr_ranges": before}] if before else []
    live = {"ipFilter": {"mode": "Enabled", "publicNetworkSource": {"allowedIpCidrRanges": after}}}
    return bucket({"ip_filter": [{"mode": "Enabled", "public_network_source": sources}]}, live if after else {})


def zone(state, body):
    return "dns_managed_zone", "dns", "projects/shop/managedZones/NAME", state, {"name": "NAME", **body}


def record(kind, before, after):
    path, body = f"projects/shop/managedZones/z/rrsets/NAME./{kind}", {"name": "NAME.", "type": kind, "rrdatas": after}
    return "dns_record_set", "dns", path, {"type": kind, "rrdatas": before}, body


def secret(state, body):
    return "secret_manager_secret", "secretmanager", "projects/shop/secrets/NAME", state, body


def rotation(before, after, period="86400s"):
    state = {"rotation": [{"next_rotation_time": f"2026-03-{before}T00:00:00Z", "rotation_period": period}]}
    live = {"nextRotationTime": f"2026-03-{after}T00:00:00Z", "rotationPeriod": period}
    return secret(state, {"rotation": live} if after else {})


def version(is_enabled, live):
    # The provider's ID for a version has the project's number.
    name = f"projects/{NUMBER}/secrets/NAME/versions/1"
    state, path = {"id": name, "enabled": is_enabled, "secret_data": PAYLOAD}, name.replace(NUMBER, "shop")
    return "secret_manager_secret_version", "secretmanager", path, state, {"name": name, "state": live}


def key(state, body):
    return "kms_crypto_key", "cloudkms", "projects/shop/locations/us/keyRings/r/cryptoKeys/NAME", state, body


def repository(state, body):
    return (
        "artifact_registry_repository",
        "artifactregistry",
        "projects/shop/locations/us/repositories/NAME",
        state,
        body,
    )


def cleanup(before, after):
    state = {"cleanup_policies": [{"id": "old", "condition": [{"older_than": before, "tag_state": "ANY"}]}]}
    return repository(state, {"cleanupPolicies": {"old": {"id": "old", "condition": {"olderThan": after}}}})


SOA = "ns.example. admin.example. {} 21600 3600 259200 {}"
SECONDS = "soft_delete_policy.retention_duration_seconds"
RANGES = "ip_filter.public_network_source.allowed_ip_cidr_ranges"
NEXT = "rotation.next_rotation_time"
KEY_SPECS = {"defaultKeySpecs": [{"algorithm": "rsasha256"}], "nonExistence": "nsec3"}
NO_DNSSEC = {"dnssec_config": []}
# Each case has a resource, then the check that reports it and the fields that are named, if it has drifted.
CASES = {
    "prevention-lost": (prevention("enforced", "inherited"), WIDENED, "public_access_prevention"),
    "prevention-gained": (prevention("inherited", "enforced"), DRIFT, "public_access_prevention"),
    "prevention-renamed": (prevention("unspecified", "inherited"),),
    "soft-delete-rolled-out": (soft_delete(None, 604800),),
    "soft-delete-turned-on": (soft_delete(0, 604800), DRIFT, SECONDS),
    "soft-delete-chosen": (soft_delete(None, 864000), DRIFT, SECONDS),
    "soft-delete-turned-off": (soft_delete(604800, 0), DRIFT, SECONDS),
    "any-state": (with_state("", {}),),
    "archived": (with_state("ARCHIVED", {"isLive": False}),),
    "now-live": (with_state("ARCHIVED", {"isLive": True}), DRIFT, "lifecycle_rule.condition.with_state"),
    "now-any": (with_state("ARCHIVED", {}), DRIFT, "lifecycle_rule.condition.with_state"),
    "retains": (bucket({"enable_object_retention": True}, {"objectRetention": {"mode": "Enabled"}}),),
    "now-retains": (
        bucket({"enable_object_retention": False}, {"objectRetention": {"mode": "Enabled"}}),
        DRIFT,
        "enable_object_retention",
    ),
    "bucket-respelled": (
        bucket({"location": "eu", "rpo": "", "cors": [{"origin": []}]}, {"location": "EU", "rpo": "DEFAULT"}),
    ),
    "filter-kept": (ip_filter(["192.0.2.0/24"], ["192.0.2.0/24"]),),
    "filter-opened": (ip_filter(["192.0.2.0/24"], ["0.0.0.0/0"]), DRIFT, RANGES),
    "filter-first-source": (ip_filter([], ["0.0.0.0/0"]), DRIFT, RANGES),
    "filter-removed": (ip_filter(["192.0.2.0/24"], None), DRIFT, "ip_filter"),
    "dnssec-off": (zone(NO_DNSSEC, {"dnssecConfig": {"state": "off", **KEY_SPECS}}),),
    "dnssec-on": (zone(NO_DNSSEC, {"dnssecConfig": {"state": "on", **KEY_SPECS}}), DRIFT, "dnssec_config.state"),
    "dnssec-chosen": (
        zone({"dnssec_config": [{"state": "off", "non_existence": ""}]}, {"dnssecConfig": {"nonExistence": "nsec"}}),
        DRIFT,
        "dnssec_config.non_existence",
    ),
    "zone-recreated": (zone({"managed_zone_id": 1}, {"id": "2"}), REPLACED, "managed_zone_id"),
    "reordered": (record("A", ["192.0.2.1", "192.0.2.2"], ["192.0.2.2", "192.0.2.1"]),),
    "ipv6-respelled": (record("AAAA", ["2001:DB8:0::1"], ["2001:db8::1"]),),
    "mx-respelled": (record("MX", ["1  MAIL.example."], ["1 mail.example."]),),
    "txt-quoted": (record("TXT", ["token=a", '"a \\"b" c'], ['"token=a"', '"a \\"b" "c"']),),
    "txt-split": (record("TXT", ['"v=spf1 -all"'], ['"v=spf1" "-all"']), DRIFT, "rrdatas"),
    "txt-other-case": (record("TXT", ['"token=a"'], ['"token=A"']), DRIFT, "rrdatas"),
    "serial-raised": (record("SOA", [SOA.format(1, 300)], [SOA.format(7, 300)]),),
    "soa-edited": (record("SOA", [SOA.format(1, 300)], [SOA.format(7, 60)]), DRIFT, "rrdatas"),
    "port-is-no-serial": (record("SRV", ["0 1 80 a.example."], ["0 1 81 a.example."]), DRIFT, "rrdatas"),
    "ns-moved": (record("NS", ["ns1.example."], ["ns1.example.org."]), DRIFT, "rrdatas"),
    "rotated": (rotation("02", "11"),),
    "rotated-once": (rotation("02", None, period=""),),
    "rotation-postponed": (rotation("02", "30"), DRIFT, NEXT),
    "rotation-not-due": (rotation("11", "12", period="864000s"), DRIFT, NEXT),
    "rotation-cancelled": (rotation("11", None, period=""), DRIFT, NEXT),
    "rotation-removed": (rotation("02", None), DRIFT, "rotation.rotation_period"),
    "annotation-added": (secret({"annotations": {"a": "1"}}, {"annotations": {"a": "1", "b": "2"}}),),
    "annotation-edited": (secret({"annotations": {"a": "1"}}, {"annotations": {"a": "2"}}), DRIFT, "annotations.a"),
    "secret-recreated": (secret({"create_time": EARLIER}, {"createTime": LATER}), REPLACED, "creation_timestamp"),
    "version-enabled": (version(True, "ENABLED"),),
    "version-disabled": (version(True, "DISABLED"), DRIFT, "enabled"),
    "version-enabled-again": (version(False, "ENABLED"), DRIFT, "enabled"),
    "version-destroyed": (version(True, "DESTROYED"), MISSING),
    "key-rotated": (
        key(
            {"rotation_period": "86400.0s"}, {"rotationPeriod": "86400s", "primary": {"name": "2", "state": "ENABLED"}}
        ),
    ),
    "key-no-longer-rotates": (key({"rotation_period": "86400s"}, {}), DRIFT, "rotation_period"),
    "format-respelled": (repository({"format": "docker"}, {"format": "DOCKER"}),),
    "age-respelled": (cleanup("30d", "2592000s"),),
    "age-shortened": (cleanup("30d", "86400s"), DRIFT, "cleanup_policies.condition.older_than"),
}


def scanned(folder, resources, more=None, **settings):
    objects, world = [], {}
    for name, (type_name, api, path, state, body) in resources.items():
        state, body = (
            {k: v.replace("NAME", name) if isinstance(v, str) else v for k, v in side.items()}
            for side in ({"id": path, **state}, {"name": path, **body})
        )
        objects.append((f"google_{type_name}.{name}", state))
        world[f"//{api}.googleapis.com/{path.replace('NAME', name)}"] = body
    (folder / "terraform.tfstate").write_text(state_of(objects))
    with Simulator(with_parents(world, "shop") | project("shop") | (more or {})) as sim:
        report = scan(sim.url, [folder / "terraform.tfstate"], now=NOW, **settings)
    assert sim.secret_reads == []
    return report


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return scanned(tmp_path_factory.mktemp("stores"), {name: case[0] for name, case in CASES.items()})


@pytest.mark.parametrize("name", CASES)
def test_only_a_change_of_meaning_is_drift(report, name):
    findings = [each for each in report.findings if each.address.endswith(f".{name}")]

    assert tuple(word for f in findings for word in (f.check, *(c.field for c in f.changes))) == CASES[name][1:]


def test_every_case_is_compared_and_no_payload_is_shown(report):
    assert (report.gaps, report.notes, sum(report.coverage.compared.values())) == ((), (), len(CASES))
    assert PAYLOAD not in repr(report)


@pytest.mark.parametrize("services", ["auto", ["storage"]])
def test_an_ip_filter_that_google_hides_is_neither_drift_nor_clean(tmp_path, services):
    *place, state, body = ip_filter(["192.0.2.0/24"], ["192.0.2.0/24"])
    hidden = (*place, state | {"storage_class": "STANDARD"}, body | {"storageClass": "ARCHIVE"})
    no_permissions = {
        "//storage.googleapis.com/b/logs/iam/testPermissions": {"kind": "storage#testIamPermissionsResponse"}
    }

    report = scanned(tmp_path, {"logs": hidden}, no_permissions, services=services)

    assert [change.field for each in report.findings for change in each.changes] == ["storage_class"]
    [said] = report.notes if services == "auto" else [gap.message for gap in report.gaps]
    assert "storage.buckets.getIpFilter" in said
