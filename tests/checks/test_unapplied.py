"""`code-not-applied`, and absorbed findings that the code adopts."""

import json

import pytest

from driftd.report import Format, render
from driftd.sim import Simulator
from tests.daemon.test_daemon import monitor
from tests.estate import API, CASES, REGION, ZONE, labelled, read_json, scan

CHECK = "code-not-applied"
SSH = 'allow {\n protocol = "tcp"\n ports = [22]\n}'


def block(kind, name, *lines):
    return "\n".join([f'resource "google_compute_{kind}" "{name}" {{', *lines, "}\n"])


def write(estate, *blocks):
    (estate.folder / "main.tf").write_text("".join(blocks))


def firewall(estate, name, *ranges, **more):
    body = {"allowed": [{"IPProtocol": "tcp", "ports": ["22"]}], "sourceRanges": [*ranges], "priority": 1000}
    path = estate.live("global", "firewalls", name, **body, **more)
    held = {"allow": [{"protocol": "tcp", "ports": ["22"]}], "source_ranges": [*ranges], "priority": 1000}
    return estate.declare("firewall", path, **held, direction="INGRESS", description=more.get("description", ""))


def rule(name, ranges='["10.0.0.0/8"]', *lines):
    return block("firewall", name, SSH, f"source_ranges = {ranges}", *lines)


def disk(estate, name, size=100, **labels):
    path = estate.live(ZONE, "disks", name, sizeGb=str(size), labels=labels)
    return estate.declare("disk", path, size=size, **labelled(**labels))


def unapplied(report):
    return {
        f.address.rpartition(".")[2]: (f.severity, *((c.field, c.expected, c.actual) for c in f.changes))
        for f in report.findings
        if f.check == CHECK
    }


def test_other_values_and_missing_or_extra_blocks_are_found_without_a_ledger(estate):
    firewall(estate, "opened", "10.0.0.0/8", "0.0.0.0/0")
    firewall(estate, "to_open", "10.0.0.0/8")
    firewall(estate, "dropped", "10.0.0.0/8")
    firewall(estate, "dropped_open", "0.0.0.0/0")
    firewall(estate, "described", "10.0.0.0/8", description="old")
    disk(estate, "labelled", env="prod", team="a")
    disk(estate, "renamed")
    write(
        estate,
        rule("opened"),
        rule("to_open", '["10.0.0.0/8", "192.0.2.1"]'),
        rule("described"),
        rule("new"),
        block("disk", "labelled", 'labels = { env = "dev" }'),
        block("disk", "renamed", 'name = "other"'),
    )
    report = estate.scan()
    assert unapplied(report) == {
        "opened": ("warning", ("source_ranges", (), ("0.0.0.0/0",))),
        "to_open": ("info", ("source_ranges", ("192.0.2.1/32",), ())),
        "dropped": ("info", ("(object)", None, "present")),
        "dropped_open": ("warning", ("(object)", None, "present")),
        "described": ("info", ("description", None, "old")),
        "new": ("warning", ("(object)", "present", None)),
        "labelled": ("info", ("labels.env", "dev", "prod"), ("labels.team", None, "a")),
        "renamed": ("info", ("name", "other", "renamed")),
    }
    assert all(f.location for f in report.findings if "dropped" not in f.address)
    assert {command[-1] for f in report.findings for command in f.commands} == {"plan"}
    for form in Format:
        assert CHECK in render(report, form)


def test_what_terraform_would_not_plan_or_the_code_does_not_fix_is_silent(estate):
    for name in ("spelled", "unknown", "ignored", "old_name", "forgotten", "counted", "tainted"):
        firewall(estate, name, "10.0.0.1/32")
    estate.resources[-1]["instances"][0]["status"] = "tainted"
    firewall(estate, "by_tags", "0.0.0.0/0")
    disk(estate, "computed", 200)
    estate.attributes(disk(estate, "defaults", team="a"))["labels"] = {}
    network = estate.live("global", "networks", "net", autoCreateSubnetworks=True)
    estate.declare("network", network, auto_create_subnetworks=True)
    same = '["10.0.0.1"]'
    write(
        estate,
        rule("spelled", '["10.0.0.1", "10.0.0.1/32"]').replace('"tcp"', '"6"'),
        rule("unknown", '[var.range, "192.0.2.0/24"]', "description = var.text"),
        rule("ignored", '["10.9.0.0/16"]', "lifecycle { ignore_changes = [source_ranges] }"),
        rule("new_name", same),
        "moved {\n from = google_compute_firewall.old_name\n to = google_compute_firewall.new_name\n}\n",
        "removed {\n from = google_compute_firewall.forgotten\n lifecycle { destroy = false }\n}\n",
        rule("imported", same),
        'import {\n to = google_compute_firewall.imported\n id = "imported"\n}\n',
        rule("counted", same, "count = 1"),
        rule("tainted", same),
        rule("maybe", same, "count = var.n"),
        block("firewall", "by_tags", SSH, 'source_tags = ["web"]'),
        block("disk", "computed"),
        block("disk", "defaults"),
        block("network", "net"),
    )
    report = estate.scan()
    assert report.findings == ()
    code = report.coverage.code
    assert (code.resources, code.resources_judged, code.values - code.values_judged) == (11, 11, 2)
    assert "Checked the code of all 11 resources" in " ".join(render(report, Format.TABLE).split())


def test_what_an_older_provider_or_an_empty_block_fills_in_is_silent(estate):
    group = f"{API}projects/acme/{ZONE}/instanceGroups/web"
    for name, errors in (("default", 5), ("edited", 6)):
        live = {"backends": [{"group": group, "balancingMode": "CONNECTION"}]}
        live["outlierDetection"] = {"consecutiveErrors": errors, "successRateStdevFactor": 1900}
        held = {"backend": [{"group": group, "balancing_mode": "CONNECTION"}]}
        held["outlier_detection"] = [{"consecutive_errors": errors, "success_rate_stdev_factor": 1900}]
        estate.declare("region_backend_service", estate.live(REGION, "backendServices", name, **live), **held)
    account = [{"email": "1-compute@developer.gserviceaccount.com", "scopes": []}]
    estate.declare("instance", estate.live(ZONE, "instances", "vm", serviceAccounts=account), service_account=account)
    lines = f'backend {{ group = "{group}" }}', "outlier_detection { success_rate_stdev_factor = 1900 }"
    write(
        estate,
        *(block("region_backend_service", name, *lines) for name in ("default", "edited")),
        block("instance", "vm", "service_account { scopes = [] }"),
    )
    assert unapplied(estate.scan()) == {"edited": ("info", ("outlier_detection.consecutive_errors", 0, 6))}


def test_members_are_paired_although_their_keys_are_unknown(estate):
    for name in ("same", "edited"):
        groups = [f"{API}projects/acme/{ZONE}/instanceGroups/{each}" for each in "ab"]
        live = [{"group": group, "capacityScaler": scale} for group, scale in zip(groups, (1, 0.5), strict=True)]
        held = [{"group": each["group"], "capacity_scaler": each["capacityScaler"]} for each in live]
        estate.declare("backend_service", estate.live("global", "backendServices", name, backends=live), backend=held)

    def service(name, *scales):
        backends = (f"backend {{\n group = var.group\n capacity_scaler = {scale}\n}}" for scale in scales)
        return block("backend_service", name, *backends)

    write(estate, service("same", "var.scale", 1), service("edited", 0.25, "null"))
    [(name, (_, (field, expected, actual)))] = unapplied(estate.scan()).items()
    assert (name, field) == ("edited", "backend.capacity_scaler")
    assert (expected[0].endswith("/b: 0.25"), actual[0].endswith("/b: 0.5")) == (True, True)


def test_drift_is_not_reported_twice_and_an_ignored_opening_leaves_only_info(estate):
    estate.world[disk(estate, "grown")]["sizeGb"] = "200"
    firewall(estate, "opened", "10.0.0.0/8", "0.0.0.0/0", description="old")
    ignoring = "lifecycle { ignore_changes = [source_ranges] }"
    write(estate, block("disk", "grown", "size = 200"), rule("opened", '["10.0.0.0/8"]', ignoring))
    report = estate.scan()
    assert unapplied(report) == {"opened": ("info", ("description", None, "old"))}
    assert [f.check for f in report.findings] == ["attribute-drift", CHECK]


def test_code_with_none_of_a_states_blocks_is_not_judged(estate):
    disk(estate, "a"), disk(estate, "b")
    write(estate, block("disk", "c"))
    report = estate.scan()
    assert (report.findings, report.coverage.code.resources_judged) == ((), 0)


def test_another_state_that_claims_one_of_a_roots_resources_is_not_held_against_its_code(estate):
    disk(estate, "a"), disk(estate, "b")
    write(estate, block("disk", "a"), block("disk", "b"))
    other = estate.save("other.tfstate", lineage="other", resources=estate.resources[:1])
    assert [finding.check for finding in estate.scan(other, estate.save()).findings] == ["resource-claimed-twice"]


def test_secrets_in_the_code_stay_masked(estate):
    path = estate.live(ZONE, "instances", "vm", metadata={"items": [{"key": "token", "value": "zzsecret-1"}]})
    estate.declare("instance", path, metadata={"token": "zzsecret-1"}, description="")
    write(estate, block("instance", "vm", 'metadata = { token = "zzsecret-2" }', 'description = sensitive("zzsecret")'))
    report = estate.scan()
    assert [change.field for change in report.findings[0].changes] == ["description", "metadata.token"]
    assert not any("zzsecret" in render(report, form) for form in Format)


def test_a_baseline_accepts_these_findings_at_their_values(estate, driftd):
    firewall(estate, "opened", "10.0.0.0/8", "0.0.0.0/0"), disk(estate, "kept")
    write(estate, rule("opened"), rule("new"), block("disk", "kept"))
    baseline = estate.folder / "baseline.yaml"
    arguments = [*estate.arguments()[1:], "--baseline", baseline]
    driftd("scan", *estate.arguments()[1:], "--write-baseline", baseline)
    assert driftd("scan", *arguments).code == 0
    write(estate, rule("new"), block("disk", "kept"))
    findings = driftd("scan", *arguments, "--format=json").report["findings"]
    assert {f["address"].rpartition(".")[2]: f["status"] for f in findings} == {"opened": "open", "new": "ignored"}


@pytest.mark.parametrize(
    ("size", "left"),
    [
        ("200", []),
        ("var.size", ["attribute-drift"]),
        ("null", ["attribute-drift"]),
        ("100", ["attribute-drift"]),
    ],
)
def test_an_absorbed_finding_ends_once_the_code_has_the_live_value(estate, timeline, size, left):
    path = disk(estate, "data")
    write(estate, block("disk", "data", "size = 100"))
    estate.world[path]["sizeGb"] = "200"
    assert timeline.statuses() == [("attribute-drift", "open")]
    estate.attributes(path)["size"] = 200
    assert ("attribute-drift", "absorbed") in timeline.statuses()
    write(estate, block("disk", "data", f"size = {size}"))
    assert [check for check, _ in timeline.statuses()] == left


def test_drift_that_a_refresh_hid_is_one_finding_with_a_ledger(estate, timeline):
    opened, deleted = firewall(estate, "ssh", "10.0.0.0/8"), disk(estate, "data")
    write(estate, rule("ssh"), block("disk", "data"))
    estate.world[opened]["sourceRanges"].append("0.0.0.0/0")
    del estate.world[deleted]
    timeline.scan()
    estate.attributes(opened)["source_ranges"].append("0.0.0.0/0")
    estate.resources.pop()
    assert timeline.statuses() == [("firewall-widened", "absorbed"), ("resource-missing", "absorbed")]
    write(estate, rule("ssh", '["10.0.0.0/8"]', 'description = "new"'), block("disk", "data"))
    assert unapplied(timeline.scan()) == {"ssh": ("info", ("description", "new", None))}


def test_closing_a_firewall_whose_opening_was_adopted_is_new_drift(estate, timeline):
    path = firewall(estate, "ssh", "10.0.0.0/8")
    write(estate, rule("ssh"))
    estate.world[path]["sourceRanges"].append("0.0.0.0/0")
    assert timeline.statuses() == [("firewall-widened", "open")]
    estate.attributes(path)["source_ranges"].append("0.0.0.0/0")
    write(estate, rule("ssh", '["10.0.0.0/8", "0.0.0.0/0"]'))
    assert timeline.statuses() == []
    estate.world[path]["sourceRanges"].pop()
    assert timeline.statuses() == [("attribute-drift", "open")]


def test_a_finding_outlasts_a_file_that_does_not_parse(estate, timeline):
    disk(estate, "data")
    write(estate, code := block("disk", "data", "size = 200") + block("disk", "new"))
    assert timeline.statuses() == [(CHECK, "open")] * 2
    write(estate, code + "{{{")
    assert timeline.statuses() == [(CHECK, "open")] * 2


def test_a_partial_scan_agrees_with_a_full_one(estate):
    disk(estate, "data"), disk(estate, "lost")
    write(estate, block("disk", "data", "size = 200"), block("disk", "new"), block("disk", "lost"))
    daemon = monitor(estate)
    daemon.scan()

    def published():
        report = json.loads(daemon.published.report)
        return sorted((f["address"], f["status"]) for f in report["findings"]), report["coverage"]["code"]

    estate.resources.pop()
    disk(estate, "new")
    estate.save(serial=2)
    daemon.poll()
    partial = published()
    daemon.scan()
    assert partial == published()
    assert partial[0] == [("google_compute_disk.data", "open"), ("google_compute_disk.lost", "open")]


def test_a_plans_other_changes_are_reported_for_any_type_but_do_not_fail_check_plan(tmp_path, driftd):
    plan = read_json(CASES / "pool-hidden-by-refresh/plan.json")
    sql = {"mode": "managed", "type": "google_sql_user"}
    before = {"password": "zzsecret-1", "limit": 1, "id": "a"}
    plan["resource_changes"] += [
        sql | {"name": "new", "change": {"actions": ["create"], "after": before}},
        sql | {"name": "old", "change": {"actions": ["delete"], "before": before}},
        sql | {"name": "same", "change": {"actions": ["no-op"], "before": before, "after": before}},
        sql
        | {
            "name": "edited",
            "change": {
                "actions": ["update"],
                "before": before,
                "after": {"password": "zzsecret-2", "limit": 2},
                "after_unknown": {"id": True},
            },
        },
    ]
    pool = next(each for each in plan["resource_changes"] if each["type"] == "google_compute_target_pool")
    pool["change"] |= {"actions": ["delete"], "after": None}
    (path := tmp_path / "plan.json").write_text(json.dumps(plan))
    with Simulator(read_json(CASES / "pool-hidden-by-refresh/world.json")) as sim:
        report = scan(sim.url, [], plans=[path])
    assert unapplied(report) == {
        "new": ("warning", ("(object)", "present", None)),
        "old": ("info", ("(object)", None, "present")),
        "default": ("info", ("(object)", None, "present")),
        "edited": ("info", ("limit", 2, 1), ("password", "(sensitive)", "(sensitive)")),
    }
    assert CHECK not in driftd("check-plan", path, "--offline").out
