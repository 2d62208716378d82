"""Deletions that only a plan can tell of, since driftd does not read those types."""

import json

import jsonschema
import pytest

from driftd.model.refs import shard_of
from driftd.report import Format
from tests.engine.test_cases import SCHEMA
from tests.estate import DRIFT_ONLY, scan

SQL = ("google_sql_database_instance", {"name": "hush-name", "project": "hush-project", "root_password": "hush"})
BUCKET = ("aws_s3_bucket", {"id": "hush-bucket"})
NAMELESS_VM = ("google_compute_instance", {"description": "hush"})
ADDRESS = "google_sql_database_instance.main"


def plan(estate, *deleted, name="plan.json", wanted=True, **more):
    def entries(action, side):
        return [
            {"mode": "managed", "type": type_name, "name": "main", "change": {"actions": [action], side: values}}
            for type_name, values in deleted
        ]

    other = {"mode": "managed", "type": "random_id", "name": "other", "change": {"actions": ["no-op"]}}
    changes = [other, *entries("create", "after")] if wanted else [other]
    drift = [entry | more for entry in entries("delete", "before")]
    path = estate.folder / name
    path.write_text(json.dumps({"format_version": "1.2", "resource_changes": changes, "resource_drift": drift}))
    return path


def addresses(report):
    return [finding.address for finding in report.findings]


@pytest.mark.parametrize("deleted", [SQL, BUCKET, NAMELESS_VM], ids=lambda deleted: deleted[0])
def test_any_type_is_missing_by_its_address_and_counts_as_compared(estate, driftd, deleted):
    run = driftd("scan", "--plan", plan(estate, deleted), "--endpoint", estate.sim.url, "--format=json")
    jsonschema.validate(run.report, SCHEMA)
    [finding] = run.report["findings"]
    assert (finding["check"], finding["resource"], finding["basis"]) == ("resource-missing", None, "plan")
    assert (finding["address"], run.code, estate.sim.requests) == (f"{deleted[0]}.main", 1, [])
    assert (run.report["coverage"]["compared"], run.report["coverage"]["not_compared"]) == ({deleted[0]: 1}, {})


@pytest.mark.parametrize("form", list(Format))
def test_every_format_names_it_and_shows_no_attribute(estate, driftd, form):
    given = ["--plan", plan(estate, SQL, BUCKET), "--ledger", estate.folder / "ledger.db", "--log-level=debug"]
    run = driftd("scan", *given, "--endpoint", estate.sim.url, "--format", form)
    assert (run.code, ADDRESS in run.out) == (1, True)
    assert "hush" not in run.out + run.err
    assert "1 project" not in run.out
    assert 'driftd_last_complete_scan_timestamp_seconds{project=""}' not in run.out


@pytest.mark.parametrize("how", [{"wanted": False}, {"deposed": "00000001"}, {"mode": "data"}])
def test_what_the_configuration_does_not_want_is_not_missing(estate, how):
    assert addresses(scan(estate.sim.url, [], plans=[plan(estate, SQL, **how)], checks=DRIFT_ONLY)) == []


def test_it_is_not_compared_while_the_check_is_off(estate):
    report = scan(estate.sim.url, [], plans=[plan(estate, SQL)], checks={"disable": ["resource-missing"]})
    assert (report.coverage.compared, report.coverage.not_compared) == ({}, {SQL[0]: 1})


def test_one_address_in_two_plans_is_two_findings_that_rules_can_tell_apart(estate, timeline):
    plans = [plan(estate, SQL, name="prod.json"), plan(estate, SQL, name="test.json")]
    prod, test = timeline.scan(plans=plans).findings
    rule = {"id": test.id, "fingerprint": test.fingerprint}
    assert [status for _, status in timeline.statuses(plans=plans, ignore=[rule])] == ["open", "ignored"]
    assert timeline.scan(plans=plans, ignore=[{"address": ADDRESS}]).exit_code() == 0
    plan(estate, name="test.json")
    assert [finding.id for finding in timeline.scan(plans=plans).findings] == [prod.id]


def test_it_stands_until_its_own_plan_lacks_it(estate, timeline):
    plans = [plan(estate, SQL)]
    [first] = timeline.scan(plans=plans).findings
    assert timeline.statuses() == timeline.statuses(plans=[plan(estate, name="other.json")]) == []
    plans[0].write_text("{")
    assert timeline.statuses(plans=plans) == [("resource-missing", "open")]
    assert timeline.scan(plans=[plan(estate, SQL)]).findings[0].first_seen == first.first_seen
    assert timeline.statuses(plans=[plan(estate)]) == []
    assert timeline.scan(plans=[plan(estate, SQL)]).findings[0].first_seen == timeline.now


def test_one_shard_reports_it_and_the_others_neither_count_nor_end_it(estate, timeline):
    plans, start = [plan(estate, SQL, BUCKET)], None
    for _ in range(2):
        reports = [timeline.scan(plans=plans, shard=f"{shard}/3") for shard in range(3)]
        found = {f.address: (shard, f.first_seen) for shard, report in enumerate(reports) for f in report.findings}
        assert found == (start := start or found)
    assert (found[ADDRESS][0], found["aws_s3_bucket.main"][0]) == (shard_of("hush-project", 3), 0)
    assert sum(len(report.findings) for report in reports) == 2
    assert [report.coverage.not_compared for report in reports] == [{}, {}, {}]


def test_naming_projects_leaves_out_what_is_not_in_them(estate):
    estate.vm("vm")
    plans = [plan(estate, SQL, BUCKET)]
    assert addresses(estate.scan(plans=plans, projects=["hush-project"])) == [ADDRESS]
    report = estate.scan(plans=plans, projects=["acme"])
    assert (addresses(report), report.coverage.not_compared) == ([], {SQL[0]: 1, BUCKET[0]: 1})


def test_fix_leaves_it_alone_and_repairs_the_rest(estate, shop):
    shop.drift("restore-labels")
    report = shop.fix(plans=[plan(estate, SQL)])
    assert ADDRESS in addresses(report)
    outcomes = [(action.action, action.result) for action in report.actions]
    assert outcomes == [("revert", "refused"), ("restore-labels", "done")]
