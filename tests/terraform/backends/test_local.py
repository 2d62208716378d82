import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.estate import found, labelled, reasons

NOW = datetime(2026, 6, 1, tzinfo=UTC)


@pytest.fixture
def tree(estate, monkeypatch):
    monkeypatch.chdir(estate.folder)
    for name in ("a/terraform.tfstate", "a/terraform.tfstate.d/dev/terraform.tfstate", "b[1]/x.tfstate"):
        estate.save(name, lineage=name)
    for name in ("a/terraform.tfstate.backup", "a/.terraform/terraform.tfstate", "a/.terraform.lock.hcl"):
        estate.save(name).write_text("not a state")


def sources(report):
    assert report.gaps == ()
    return [state.source for state in report.states]


@pytest.mark.parametrize("pattern", ["a", "a/**/*.tfstate", "a/*", "?"])
def test_folders_and_globs_take_workspaces_but_not_backups(estate, tree, pattern):
    assert sources(estate.scan(pattern)) == ["a/terraform.tfstate", "a/terraform.tfstate.d/dev/terraform.tfstate"]


def test_square_brackets_are_literal_and_one_file_is_read_once(estate, tree):
    Path("link.tfstate").symlink_to("b[1]/x.tfstate")
    assert sources(estate.scan("b[1]/*.tfstate", "./b[1]", "link.tfstate")) == ["b[1]/x.tfstate"]


def test_a_link_that_loops_ends(estate, tree):
    Path("b[1]/loop").symlink_to(".")
    assert sources(estate.scan("b[1]")) == ["b[1]/x.tfstate"]


@pytest.mark.parametrize("rule", ["a", "a/*", "*/a/*"])
def test_excluded_states_are_left_out(estate, tree, rule):
    assert sources(estate.scan(".", exclude_states=[rule])) == ["b[1]/x.tfstate"]


@pytest.mark.parametrize(
    ("source", "cause"), [("nope", "does not exist"), ("*.nope", "matches no"), (".", "matches no")]
)
def test_a_source_that_leads_nowhere_is_a_gap(estate, monkeypatch, source, cause):
    monkeypatch.chdir(estate.folder)
    [gap] = estate.scan(source).gaps
    assert (gap.reason, gap.source) == ("state-unreadable", source)
    assert cause in gap.message


def test_a_state_past_the_limit_is_refused_unread(estate):
    path = estate.save()
    assert "max_state_size" in estate.scan(path, max_state_size="10B").gaps[0].message
    os.truncate(path, (512 << 20) + 1)
    assert "536,870,912 bytes" in estate.scan(path).gaps[0].message


def test_an_endless_stream_is_refused_at_the_limit(estate):
    assert "max_state_size" in estate.scan("/dev/zero", max_state_size="1MiB").gaps[0].message


def test_a_state_arrives_on_stdin(estate):
    del estate.world[estate.vm("vm")]
    command = [sys.executable, "-m", "driftd", *estate.arguments("-"), "--format=json"]
    result = subprocess.run(command, input=estate.save().read_bytes(), capture_output=True, check=False)
    assert (result.returncode, json.loads(result.stdout)["findings"][0]["source"]) == (1, "-")


def test_stdin_that_never_ends_stops_at_the_deadline(estate):
    command = [sys.executable, "-m", "driftd", *estate.arguments("-"), "--timeout=100ms"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.wait(60) == 2
        assert "--timeout" in process.stdout.read()


def lock(estate, operation="OperationTypeApply", age=timedelta(minutes=1)):
    created = (NOW - age).strftime("%Y-%m-%dT%H:%M:%S.123456789Z")
    (estate.folder / ".terraform.tfstate.lock.info").write_text(
        json.dumps({"Operation": operation, "Created": created})
    )


def test_a_lock_that_holds_nothing_back_is_no_gap(estate):
    estate.vm("vm")
    lock(estate)
    assert estate.scan(now=NOW).exit_code() == 0


def test_a_lock_makes_findings_provisional_and_withholds_orphans(estate):
    del estate.world[estate.vm("vm")]
    estate.template("orphan", managed=False)
    lock(estate)
    report = estate.scan(now=NOW)
    assert [(f.check, f.status) for f in report.findings] == [("resource-missing", "provisional")]
    assert (reasons(report), report.exit_code()) == (["state-busy"], 2)
    assert "2 findings" in report.gaps[0].message
    assert estate.scan(now=NOW, accept_gaps=[{"reason": "state-busy"}]).exit_code() == 0


def test_a_plans_lock_changes_nothing(estate):
    del estate.world[estate.vm("vm")]
    lock(estate, "OperationTypePlan", timedelta(days=1))
    assert estate.scan(now=NOW).exit_code() == 1


def test_a_lock_over_an_hour_old_is_a_gap(estate):
    lock(estate, age=timedelta(minutes=61))
    assert "force-unlock" in estate.scan(now=NOW).gaps[0].message


def test_a_half_written_lock_still_locks(estate):
    del estate.world[estate.vm("vm")]
    (estate.folder / ".terraform.tfstate.lock.info").write_text("")
    assert estate.scan().findings[0].status == "provisional"


def test_an_apply_during_the_scan_raises_no_alarm(estate):
    vm = estate.vm("vm", env="old")
    estate.template("t", image=estate.live("global", "images", "app"))
    state = estate.save()

    def apply_after_the_lists(_, path):
        if "/images/" in path:
            estate.sim.on_request = None
            estate.world[vm]["labels"] = {"env": "newer"}
            estate.attributes(vm).update(labelled(env="newer"))
            estate.save(serial=2)

    estate.sim.on_request = apply_after_the_lists
    report = estate.scan(state)
    assert (found(report), report.gaps, report.states[0].serial) == ([], (), 2)


def test_a_state_that_keeps_changing_is_read_twice_and_provisional(estate):
    del estate.world[estate.vm("vm")]
    estate.sim.on_request = lambda *_: estate.save(serial=10 ** len(estate.sim.requests))
    report = estate.scan(compute={"concurrency": 1})
    assert ([f.status for f in report.findings], reasons(report)) == (["provisional"], ["state-busy"])
    assert len(estate.asked("aggregated/instances")) == 2


def test_a_rollouts_info_findings_under_a_lock_are_no_gap(estate):
    estate.world[estate.vm("vm")]["labels"] = {"extra": "x"}
    lock(estate)
    report = estate.scan(now=NOW)
    assert ([finding.status for finding in report.findings], report.exit_code()) == (["provisional"], 0)


def test_a_locked_state_that_is_caught_empty_is_busy(estate):
    state = estate.save()
    state.write_text("")
    lock(estate)
    assert reasons(estate.scan(state, now=NOW)) == ["state-busy"]
