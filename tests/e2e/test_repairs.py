"""Repairs against real Terraform, and through a real kill."""

import json
import subprocess
import sys
import threading

import pytest

from tests.e2e.terraform import TERRAFORM_0_12, Terraform
from tests.e2e.test_terraform_drift import POOL, relabel, with_pool_removed
from tests.estate import stuck_pool


def fix(driftd, sim, state, *flags):
    return driftd("fix", "--state", state, "--endpoint", sim.url, "--apply", "--yes", "--format=json", *flags)


def test_detaching_ends_provider_3s_endless_plan(sim, tmp_path, driftd):
    terraform = Terraform(sim, tmp_path, program=TERRAFORM_0_12)
    with_pool_removed(terraform, sim, "3.0.0")
    terraform.apply()
    assert terraform.pending_changes() == {"google_compute_region_instance_group_manager.default": ["update"]}
    assert fix(driftd, sim, terraform.state, "--action=detach-pool", "--allow-empty-pool").code == 0
    assert (terraform.pending_changes(), sim.world[POOL].get("instances")) == ({}, None)


def test_restoring_labels_leaves_provider_7_nothing_to_do(sim, terraform, driftd):
    vm = "projects/acme-labels/zones/us-central1-a/instances/vm"
    disk = "projects/acme-labels/zones/us-central1-a/disks/data"
    terraform.copy_case("labels-provider-7")
    terraform.init("7.33.0")
    terraform.apply()
    relabel(sim, f"{vm}-removed", costcenter=None, owner=None)
    relabel(sim, f"{vm}-wiped", **dict.fromkeys(sim.world[f"{vm}-wiped"]["labels"]))
    relabel(sim, disk, debug="true", env="prod")
    assert len(terraform.pending_changes()) == 3
    assert fix(driftd, sim, terraform.state, "--action=restore-labels").code == 0
    assert (terraform.pending_changes(), sim.world[disk]["labels"]["debug"]) == ({}, "true")


@pytest.mark.parametrize(("moment", "settled"), [("before the write", "failed"), ("before confirming", "done")])
def test_kill_9_leaves_a_true_journal_and_no_repeated_write(estate, driftd, moment, settled):
    _, group = stuck_pool(estate, size=0)
    state, killed = estate.save(), threading.Event()

    def writes():
        return [request for request in estate.sim.requests if request.is_write]

    def kill(_, path):
        if not killed.is_set() and (path.endswith("setTargetPools") if settled == "failed" else writes()):
            process.kill()
            killed.set()
            # The request dies with its sender, as if it had never left.
            raise ConnectionResetError

    estate.sim.on_request = kill
    command = [sys.executable, "-m", "driftd", "fix", *estate.arguments(state)[1:], "--action=detach-pool"]
    with subprocess.Popen([*command, "--apply", "--yes"]) as process:
        assert process.wait(120) == -9
    assert [entry["result"] for entry in json.loads(driftd("journal", "--format=json").out)["actions"]] == ["pending"]

    assert fix(driftd, estate.sim, state, "--action=detach-pool").code == 0
    results = [entry["result"] for entry in driftd("journal", "--format=json").report["actions"]]
    assert results == (["failed", "done"] if settled == "failed" else ["done"])
    assert (len(writes()), estate.world[group].get("targetPools")) == (1, None)
