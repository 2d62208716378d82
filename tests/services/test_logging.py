"""What Logging's module adds to its generated records."""

import pytest

from tests.services.cases import Case, found, scan_cases, scan_objects

PROJECT = "//logging.googleapis.com/projects/shop"
DEBUG, HEALTH = {"name": "debug", "filter": "severity=DEBUG"}, {"name": "health", "filter": "healthz"}
WRITER = "logs@shop.iam.gserviceaccount.com"
SINKS = {
    "heredoc": Case({"filter": "severity>=ERROR\n"}, {"filter": "severity>=ERROR"}),
    "narrowed": Case({"filter": ""}, {"filter": "severity>=ERROR"}, ["filter"]),
    "reordered": Case({"exclusions": [DEBUG, HEALTH]}, {"exclusions": [HEALTH, DEBUG]}),
    "excluded": Case({"exclusions": [DEBUG]}, {"exclusions": [HEALTH, DEBUG]}, ["exclusions"]),
    "own-writer": Case({"custom_writer_identity": WRITER}, {"writerIdentity": f"serviceAccount:{WRITER}"}),
    "other-writer": Case(
        {"custom_writer_identity": WRITER}, {"writerIdentity": f"serviceAccount:x{WRITER}"}, ["custom_writer_identity"]
    ),
    "shared-writer": Case(
        {"unique_writer_identity": True},
        {"writerIdentity": "serviceAccount:cloud-logs@system.gserviceaccount.com"},
        ["unique_writer_identity"],
    ),
}


@pytest.fixture(scope="module")
def sinks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sinks")
    return scan_cases(folder, "google_logging_project_sink", f"{PROJECT}/sinks", SINKS, has_bare_names=True)


@pytest.mark.parametrize("name", SINKS)
def test_only_a_change_of_a_sinks_meaning_is_drift(sinks, name):
    assert found(sinks, name) == SINKS[name].expected


def test_a_metric_is_found_by_the_name_that_an_apply_records(tmp_path):
    names = {"same": ("errors", [0.5, 1]), "moved": ("shop/checkout/latency", [0.5, 2])}
    buckets = {"bucket_options": [{"explicit_buckets": [{"bounds": [0.5, 1.0]}]}]}
    objects = [
        (f"google_logging_metric.{key}", {"id": name, "name": name, "project": "shop", **buckets})
        for key, (name, _) in names.items()
    ]
    bodies = {
        f"{PROJECT}/metrics/{name}": {"name": name, "bucketOptions": {"explicitBuckets": {"bounds": bounds}}}
        for name, bounds in names.values()
    }
    report = scan_objects(tmp_path, objects, bodies)

    assert found(report, "same") == []
    assert found(report, "moved") == [("attribute-drift", ["bucket_options.explicit_buckets.bounds"])]


def test_a_bucket_that_waits_for_deletion_is_missing(tmp_path):
    paths = {state: f"projects/shop/locations/global/buckets/{state}" for state in ("ACTIVE", "DELETE_REQUESTED")}
    objects = [(f"google_logging_project_bucket_config.{state}", {"id": path}) for state, path in paths.items()]
    bodies = {f"//logging.googleapis.com/{path}": {"name": path, "lifecycleState": s} for s, path in paths.items()}
    report = scan_objects(tmp_path, objects, bodies)

    assert [(each.check, each.resource.name) for each in report.findings] == [("resource-missing", "DELETE_REQUESTED")]
