"""For every pair of kinds at once: a real apply fails where driftd says so, and passes where it says nothing."""

import json
import re

from driftd.catalog.compute.references import HOLDERS
from tests.e2e.in_use_pairs import PAIRS, configuration

PROVIDER = """
terraform {
  required_providers {
    google = { source = "hashicorp/google", version = "7.33.0" }
  }
}

provider "google" {
  project       = "acme"
  region        = "us-central1"
  zone          = "us-central1-a"
  poll_interval = "100ms"
}
"""
NOT_SEARCHED = ("network", "resource_policy", "subnetwork")
# The provider plans no change to a rule whose new IP is unknown. The simulator lacks the calls that move the others.
REPLACED = {
    ("addresses", "forwardingRules"),
    ("httpHealthChecks", "targetPools"),
    ("networks", "instances"),
    ("nodeTemplates", "nodeGroups"),
    ("subnetworks", "instances"),
}


def test_every_known_pair_has_a_case():
    known = {(used, user) for used, users in HOLDERS.items() for user in users}
    assert {pair.collections for pair in PAIRS} == known | {("instanceTemplates", "instanceGroupManagers")}


def test_each_pair_fails_when_deleted_first_and_passes_when_created_first(sim, terraform, driftd):
    def blocked(plan, *flags):
        report = driftd("check-plan", plan, "--endpoint", sim.url, "--format=json", *flags).report
        assert report["gaps"] == []
        assert {finding["check"] for finding in report["findings"]} <= {"plan-deletes-in-use"}
        return {finding["address"]: finding["message"] for finding in report["findings"]}

    def planned(*flags):
        terraform.run("plan", "-refresh=false", "-out=plan.bin", *flags)
        return terraform.show("plan.json", "plan.bin")

    def apply(expect):
        return terraform.run("apply", "-parallelism=200", "plan.bin", expect=expect).stderr

    terraform.write(PROVIDER)
    (pairs := terraform.folder / "pairs.tf.json").write_text(json.dumps(configuration()))
    terraform.init("7.33.0")
    terraform.run("apply", "-auto-approve", "-parallelism=200")
    assert terraform.reported() == set()

    replacing = [f"-replace={pair.address}" for pair in PAIRS]
    plan = planned(*replacing)
    messages = blocked(plan, "--offline")
    assert [pair for pair in PAIRS if f"while {pair.user_address} uses" not in messages.get(pair.address, "")] == []
    assert len(messages) == len(PAIRS)

    # The same plan, as a root that does not hold the users would make it.
    changes = [each for each in json.loads(plan.read_text())["resource_changes"] if each["name"].startswith("used")]
    plan.write_text(json.dumps({"format_version": "1.2", "resource_changes": changes}))
    assert blocked(plan).keys() == {pair.address for pair in PAIRS if pair.used not in NOT_SEARCHED}

    # This idles for 40 seconds, in which the provider tries again to delete the MIGs.
    refused = re.findall(r"/used-(\d+)' is already being used by", " ".join(apply(expect=1).split()))
    assert set(map(int, refused)) == {pair.number for pair in PAIRS}

    pairs.write_text(json.dumps(configuration("-2", lifecycle={"create_before_destroy": True})))
    stuck = [pair for pair in PAIRS if pair.collections in REPLACED]
    assert blocked(planned(*replacing, *(f"-replace={pair.user_address}" for pair in stuck))) == {}
    apply(expect=0)
    assert [path for path in sim.world if re.search(r"/used-\d+$", path)] == []
