"""Real providers get into the situations that driftd exists for, and driftd says so."""

import requests

from driftd.sim.compute.paths import ROOT, relative
from tests.e2e.terraform import TERRAFORM_0_12, Terraform, scan

POOL = "projects/acme-pools/regions/us-central1/targetPools/default"


def by_hand(sim, method, path, body=None):
    """A change made outside Terraform."""
    with requests.Session() as session:
        session.trust_env = False
        session.request(method, f"{sim.url}/compute/v1/{path}", json=body, timeout=30).raise_for_status()


def relabel(sim, path, **changes):
    current = sim.world[path]
    labels = {key: value for key, value in (current["labels"] | changes).items() if value is not None}
    by_hand(sim, "POST", f"{path}/setLabels", {"labels": labels, "labelFingerprint": current["labelFingerprint"]})


def with_pool_removed(terraform, sim, provider):
    network = "projects/acme-pools/global/networks/default"
    sim.world[network] = {"name": "default", "selfLink": ROOT + network}
    terraform.copy_case("pool-still-attached")
    terraform.edit("# removed: target_pools", "target_pools")
    terraform.init(provider)
    terraform.apply()
    assert scan(sim, "--state", terraform.state).outcome == (0, [])
    terraform.edit("target_pools", "# target_pools")
    terraform.apply()
    return "projects/acme-pools/regions/us-central1/instanceGroupManagers/default-a"


def test_the_last_pool_that_provider_3_leaves_attached_is_caught_from_state_and_then_from_the_plan(sim, tmp_path):
    terraform = Terraform(sim, tmp_path, program=TERRAFORM_0_12)
    group = with_pool_removed(terraform, sim, "3.0.0")
    assert sim.world[group]["targetPools"] == [ROOT + POOL]
    assert len(sim.world[POOL]["instances"]) == 2

    from_state = scan(sim, "--state", terraform.state)
    assert from_state.outcome == (1, [("target-pool-still-attached", group)])
    finding = from_state.finding("target-pool-still-attached", group)
    assert finding["address"] == "google_compute_region_instance_group_manager.default"
    assert finding["changes"] == [{"field": "target_pools", "expected": [], "actual": [POOL]}]
    assert finding["basis"] == "state"

    terraform.refresh()
    assert scan(sim, "--state", terraform.state).outcome == (1, [("code-not-applied", group)])

    from_plan = scan(sim, "--plan", terraform.plan_json())
    assert from_plan.outcome == (1, [("target-pool-still-attached", group)])
    assert from_plan.finding("target-pool-still-attached", group)["basis"] == "plan"


def test_the_last_pool_that_provider_7_detaches_is_no_finding(sim, terraform):
    group = with_pool_removed(terraform, sim, "7.33.0")

    assert "targetPools" not in sim.world[group]
    assert "instances" not in sim.world[POOL]
    assert scan(sim, "--state", terraform.state).outcome == (0, [])


def test_a_template_that_could_not_be_destroyed_is_deposed_and_after_state_rm_orphaned(sim, terraform):
    groups = "projects/acme-search/zones/us-central1-a/instanceGroupManagers"
    group, canary = f"{groups}/es-master", f"{groups}/es-canary"
    terraform.copy_case("template-deposed-in-use")
    terraform.init("7.33.0")
    terraform.apply()
    # The group's VMs stay on the first template, and would protect it. So it is the second that gets left behind.
    terraform.edit("e2-standard-2", "e2-standard-4")
    terraform.apply()
    template = relative(sim.world[group]["instanceTemplate"])
    by_hand(sim, "POST", groups, {"name": "es-canary", "instanceTemplate": template, "targetSize": 0})
    outdated = ("mig-outdated-instances", group)

    terraform.edit("e2-standard-4", "e2-standard-8")
    assert "resourceInUseByAnotherResource" in terraform.failing_apply()
    deposed = scan(sim, "--state", terraform.state)
    assert deposed.outcome == (1, [outdated, ("template-deposed", template)])
    assert deposed.finding("template-deposed", template)["related"] == [canary]

    terraform.state_rm("google_compute_instance_template.es")
    not_in_state = ("code-not-applied", None)
    assert scan(sim, "--state", terraform.state).outcome == (1, [not_in_state, outdated])

    by_hand(sim, "DELETE", canary)
    orphaned = ("template-orphaned", template)
    assert scan(sim, "--state", terraform.state).outcome == (1, [not_in_state, outdated, orphaned])


def test_labels_edited_outside_provider_7_are_caught_until_an_apply_puts_them_back(sim, terraform):
    vm = "projects/acme-labels/zones/us-central1-a/instances/vm"
    disk = "projects/acme-labels/zones/us-central1-a/disks/data"
    terraform.copy_case("labels-provider-7")
    terraform.init("7.33.0")
    terraform.apply()

    relabel(sim, f"{vm}-added", debug="true")
    relabel(sim, f"{vm}-changed", env="prod")
    relabel(sim, f"{vm}-removed", costcenter=None, owner=None)
    relabel(sim, f"{vm}-wiped", **dict.fromkeys(sim.world[f"{vm}-wiped"]["labels"]))
    relabel(sim, disk, debug="true", env="prod")
    drifted = [("label-drift", path) for path in (disk, f"{vm}-changed", f"{vm}-removed", f"{vm}-wiped")]
    unmanaged = [("label-unmanaged", path) for path in (disk, f"{vm}-added")]

    result = scan(sim, "--state", terraform.state)
    assert result.outcome == (1, drifted + unmanaged)
    changed = result.finding("label-drift", f"{vm}-changed")["changes"]
    assert changed == [{"field": "labels.env", "expected": "np", "actual": "prod"}]
    removed = result.finding("label-drift", f"{vm}-removed")["changes"]
    assert {change["field"] for change in removed} == {"labels.costcenter", "labels.owner"}

    assert scan(sim, "--plan", terraform.plan_json()).outcome == (1, drifted + unmanaged)

    terraform.apply()
    assert scan(sim, "--state", terraform.state).outcome == (0, unmanaged)


def test_the_upgrade_from_provider_4_to_5_is_no_drift_though_its_apply_fails(sim, terraform):
    terraform.copy_case("labels-upgraded-to-5")
    terraform.init("4.84.0")
    terraform.apply()
    assert scan(sim, "--state", terraform.state).outcome == (0, [])

    terraform.init("5.3.0")
    assert "doesn't support update" in terraform.failing_apply()

    assert scan(sim, "--state", terraform.state).outcome == (0, [])
    # The update that failed is still in the plan.
    [template] = (path for path in sim.world if "/instanceTemplates/" in path)
    assert scan(sim, "--plan", terraform.plan_json()).outcome == (0, [("code-not-applied", template)])
