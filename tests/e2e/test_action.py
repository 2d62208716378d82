"""The action's own steps and the example workflows, against the simulator. Nothing here reaches GitHub."""

import os
import shutil
import sys

import pytest
import yaml

from scripts.generate import ROOT
from tests.e2e.background import run
from tests.e2e.terraform import tool
from tests.release.github import (
    ACTION,
    EXAMPLES,
    LEDGER,
    Step,
    example_steps,
    opened_firewall,
    run_here,
    running_bucket,
)

INSTALLER_ENVIRONMENT = dict(os.environ)
BASH = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c"]
_, INSTALL, RUN = ACTION["runs"]["steps"]
BALANCER = """
terraform {
  required_providers {
    google = { source = "hashicorp/google", version = "7.33.0" }
  }
}
provider "google" {
  project = "acme"
  region  = "us-central1"
}
resource "google_compute_target_pool" "web" {
  name        = "web"
  description = "first"
}
resource "google_compute_forwarding_rule" "web" {
  name   = "web"
  target = "projects/acme/regions/us-central1/targetPools/${google_compute_target_pool.web.name}"
}
"""


@pytest.fixture(scope="module")
def action(tmp_path_factory):
    """Installs from the files that Git tracks, which is all that a runner gets. Gives a way to run the last step."""
    checkout, temp = tmp_path_factory.mktemp("action"), tmp_path_factory.mktemp("runner")
    for name in run("git", "ls-files", "-z", ":!tests", cwd=ROOT).stdout.split("\0")[:-1]:
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, checkout / name)
    runner = {"GITHUB_ACTION_PATH": str(checkout), "RUNNER_TEMP": str(temp)}
    run(*BASH, INSTALL["run"], cwd=temp, env=INSTALLER_ENVIRONMENT | runner | {"PYTHON": sys.executable})

    def run_step(sim, workspace, inputs, expect):
        step = Step(temp, inputs)
        variables = os.environ | runner | step.environment | {"DRIFTD_COMPUTE__ENDPOINT": sim.url}
        run(*BASH, RUN["run"], cwd=workspace, env=variables, expect=expect)
        assert step.outputs.keys() == ACTION["outputs"].keys()
        return step

    return run_step


def test_a_second_run_remembers_drift_that_a_refresh_has_hidden(action, estate, monkeypatch):
    in_state, name = opened_firewall(estate), "it's $(a) state.tfstate"
    inputs = {"state": name, "ledger": LEDGER}
    with running_bucket() as bucket:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", bucket.url)
        estate.save(name)
        first = action(estate.sim, estate.folder, inputs, expect=1)
        in_state["source_ranges"] = ["0.0.0.0/0"]
        estate.save(name, serial=2)
        second = action(estate.sim, estate.folder, inputs, expect=1)

    assert (first.found, second.found) == ([("firewall-widened", "open")], [("firewall-widened", "absorbed")])
    assert "0.0.0.0/0" in first.summary
    assert "absorbed" in second.summary.lower()


def test_the_pull_request_workflow_fails_on_a_hazard_and_not_on_live_drift(terraform, sim, monkeypatch):
    steps = example_steps("check-plan.yml")
    inputs = {name: value.replace("ROOT", "work") for name, value in steps["driftd"]["with"].items()}

    def check(script, expect):
        variables = terraform.environment | {"PATH": f"{terraform.program.parent}:{os.defpath}"}
        run(*BASH, script, cwd=terraform.folder, env=variables)
        monkeypatch.chdir(workspace := terraform.folder.parent)
        step = run_here(monkeypatch, sim, Step(workspace, inputs), expect)
        return [name for name, _ in step.found]

    terraform.write(BALANCER)
    terraform.init("7.33.0")
    terraform.apply()
    sim.world["projects/acme/regions/us-central1/targetPools/web"]["description"] = "made again by hand"
    assert check(steps["Plan"]["run"], expect=0) == []
    # A refresh would turn the same drift into a replacement of a pool that is in use.
    assert "plan-deletes-in-use" in check(steps["Plan"]["run"].replace(" -refresh=false", ""), expect=1)

    terraform.edit("first", "second")
    assert check(steps["Plan"]["run"], expect=1) == ["plan-deletes-in-use"]


def test_the_workflows_and_the_action_pass_actionlint(tmp_path):
    workflows = shutil.copytree(ROOT / ".github" / "workflows", tmp_path / ".github" / "workflows")
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    for example in EXAMPLES.iterdir():
        # As a local action, its inputs and outputs are checked too.
        (workflows / example.name).write_text(example.read_text().replace("OWNER/driftd@REF", "./"))
    # actionlint reads only a workflow's steps, so the action's are given to it as one.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    (workflows / "steps.yml").write_text(
        yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}})
    )

    run(tool("actionlint-1.7.12/bin/actionlint"), cwd=tmp_path)
