"""The action's last step, in this process. tests/e2e/test_action.py runs all its steps as a runner would."""

import os
import subprocess

import pytest

from driftd.sim import Fault
from tests.release.github import ACTION, LEDGER, Step, opened_firewall, run_here, running_bucket


@pytest.fixture
def bucket(monkeypatch):
    with running_bucket() as bucket:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", bucket.url)
        yield bucket


@pytest.fixture
def run(estate, bucket, monkeypatch, tmp_path):
    def run(expect, **inputs):
        step = Step(tmp_path, {"state": estate.save(serial=bucket.generation + 1), "ledger": LEDGER} | inputs)
        run_here(monkeypatch, estate.sim, step, expect)
        assert list(tmp_path.rglob("ledger.db*")) == []
        return step

    return run


def test_absorbed_drift_fails_each_run_until_it_is_acknowledged(estate, run):
    in_state = opened_firewall(estate)
    assert "There was no ledger" in run(1).summary
    in_state["source_ranges"] = ["0.0.0.0/0"]
    assert run(0, ledger="none").found == []
    absorbed = run(0, **{"fail-on": "never"})
    assert absorbed.found == [("firewall-widened", "absorbed")]
    assert "There was no ledger" not in absorbed.summary
    assert run(0, ack=absorbed.results[0]["properties"]["id"]).found == []
    assert run(0).found == []


def test_the_ledger_is_kept_after_a_gap_too(estate, bucket, run):
    estate.vm("web")
    estate.sim.faults.append(Fault("permission-denied"))
    assert ("scan-incomplete", None) in run(2).found
    assert bucket.generation == 1


def test_a_run_never_stores_over_another_runs_ledger(estate, bucket, run):
    estate.vm("web")
    run(0)
    bucket.before_write = lambda: vars(bucket).update(generation=7, content=b"theirs")
    assert "Another run changed" in run(2).summary
    assert bucket.content == b"theirs"


def test_a_ledger_that_cannot_be_read_is_not_replaced_by_a_new_one(estate, bucket, run):
    estate.vm("web")
    bucket.refusal = 403
    assert "roles/storage.objectUser" in run(2).summary
    vars(bucket).update(refusal=None, generation=1, content=b"damaged" * 100)
    assert "corrupt" in run(2).summary
    assert (bucket.generation, estate.sim.requests) == (1, [])


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ({"ledger": ""}, "gs://BUCKET/OBJECT"),
        ({"ledger": "gs://ledgers/"}, "gs://BUCKET/OBJECT"),
        ({"ledger": "none", "ack": "abc"}, "needs a ledger"),
        ({"ack": "abc"}, "no finding abc"),
        ({"command": "fix"}, "scan or check-plan"),
        ({"command": "check-plan"}, "needs one file"),
        ({"command": "check-plan", "plan": "plan.json"}, "does not take the input `state`"),
        ({"fail-on": "always"}, "fail_on"),
    ],
)
def test_a_wrong_input_is_an_error_with_no_report(run, bucket, capsys, inputs, said):
    assert "sarif" not in run(2, **inputs).outputs
    [line] = capsys.readouterr().out.splitlines()
    assert (line.startswith("::error::"), said in line, bucket.generation) == (True, True, 0)


def test_inputs_reach_the_shell_only_through_the_environment():
    steps = ACTION["runs"]["steps"]
    assert [step for step in steps if "${{" in step.get("run", "")] == []
    assert set(steps[-1]["env"].values()) > {f"${{{{ inputs.{name} }}}}" for name in ACTION["inputs"]}


@pytest.mark.parametrize("step", ACTION["runs"]["steps"][1:], ids=lambda step: step["name"])
def test_python_is_told_where_its_library_is(step, tmp_path):
    """setup-python's builds look for it in /opt/hostedtoolcache, which only GitHub's own machines use."""
    python = tmp_path / "driftd" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text('#!/bin/sh\necho "$LD_LIBRARY_PATH"\n')
    python.chmod(0o700)
    variables = {name: str(python) for name, value in step["env"].items() if "python-path" in value}
    variables |= {"PATH": os.defpath, "RUNNER_TEMP": str(tmp_path), "LD_LIBRARY_PATH": "/theirs"}
    said = subprocess.check_output(["bash", "-ec", step["run"]], env=variables, text=True)
    assert set(said.splitlines()) == {f"{tmp_path}/driftd/lib:/theirs"}
