"""Each kind of suggested command, run as given by real gcloud or Terraform, puts the cloud back as it was declared.

The tests share one applied estate. Each ends by holding the cloud against the state from before its advice was
followed, so that copying the drift into state cannot pass.
"""

import copy
import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from driftd.sim import Simulator
from driftd.sim.compute.paths import ROOT
from tests import estate
from tests.e2e.conftest import public_images
from tests.e2e.gcloud import Gcloud
from tests.e2e.oracle import CheckedTerraform
from tests.e2e.test_terraform_drift import by_hand, relabel

pytestmark = pytest.mark.xdist_group("advice")

GLOBAL, REGION, ZONE = (f"projects/acme/{scope}" for scope in ("global", estate.REGION, estate.ZONE))
CONFIGURATION = Path(__file__).parent / "advice" / "main.tf"
TEMPLATES = f"{GLOBAL}/instanceTemplates"


class Operator:
    """Does what findings say."""

    def __init__(self, sim, terraform, gcloud, declared):
        self.sim, self.world, self.terraform, self.gcloud, self.declared = sim, sim.world, terraform, gcloud, declared

    def findings(self, *states, **settings):
        report = estate.scan(self.sim.url, states or [self.declared], **settings)
        assert report.gaps == ()
        return report.findings

    def follow(self, *checks, states=()):
        """Run the commands of every finding. They are of exactly these checks."""
        findings = self.findings(*states)
        assert sorted(finding.check for finding in findings) == sorted(checks)
        for program, *arguments in (command for finding in findings for command in finding.commands):
            {"gcloud": self.gcloud, "terraform": self.terraform.run}[program](*arguments)
        return findings

    def copy(self, path, name, **fields):
        """Make another resource like this one, outside Terraform."""
        body = {key: value for key, value in self.world[path].items() if key not in ("id", "selfLink")}
        by_hand(self.sim, "POST", path.rpartition("/")[0], body | {"name": name} | fields)
        return f"{path.rpartition('/')[0]}/{name}"


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    # A day slow, since a new template is never called an orphan.
    with Simulator(public_images(), clock=lambda: datetime.now(UTC) - timedelta(days=1)) as sim:
        terraform = CheckedTerraform(sim, tmp_path_factory.mktemp("advice"))
        terraform.environment["TF_CLI_ARGS_apply"] = "-auto-approve"
        # Saves CPU: each run is short, and most of it is the provider building its schema.
        terraform.environment["GOGC"] = "800"
        terraform.write(CONFIGURATION.read_text())
        terraform.init("7.33.0")
        terraform.apply()
        yield sim, terraform, copy.deepcopy((sim.world, sim.grouped)), terraform.state.read_text()


@pytest.fixture
def operator(applied, tmp_path):
    sim, terraform, cloud, state = applied
    sim.world, sim.grouped = copy.deepcopy(cloud)
    terraform.write(CONFIGURATION.read_text())
    terraform.state.write_text(state)
    return Operator(sim, terraform, Gcloud(sim, tmp_path), shutil.copy(terraform.state, tmp_path))


def test_gcloud_undoes_what_an_apply_would_leave_on_a_vm_from_a_template(operator):
    path = f"{ZONE}/instances/opened"
    vm = operator.world[path]
    vm["networkInterfaces"][0]["accessConfigs"] = [{"name": "External NAT", "natIP": "203.0.113.9"}]
    vm["tags"]["items"] = ["debug"]
    vm["metadata"]["items"] = [{"key": "serial-port-enable", "value": "TRUE"}]
    by_hand(operator.sim, "POST", f"{path}/attachDisk", {"source": f"{ROOT}{ZONE}/disks/data"})

    [finding] = operator.follow("attribute-drift")

    assert "do not apply or refresh first" in finding.advice
    assert "accessConfigs" not in operator.world[path]["networkInterfaces"][0]
    assert operator.findings() == ()


def test_the_hcl_for_computed_fields_makes_an_apply_put_them_back_and_import_blocks_of_one_name_work(operator):
    world, terraform = operator.world, operator.terraform
    world[f"{ZONE}/instances/pinned"]["deletionProtection"] = True
    world[f"{ZONE}/instances/pinned"]["scheduling"]["automaticRestart"] = False
    world[f"{GLOBAL}/backendServices/api"]["timeoutSec"] = 5
    world[f"{GLOBAL}/firewalls/office"]["destinationRanges"] = ["10.0.0.0/24"]
    regions = ("us-central1", "europe-west1")
    for region in regions:
        by_hand(operator.sim, "POST", f"projects/acme/regions/{region}/addresses", {"name": "web"})
    unmanaged = {"checks": {"enable": ["resource-unmanaged"]}}

    for finding in operator.findings(**unmanaged):
        assert finding.commands == ()
        if finding.check == "attribute-drift":
            terraform.edit(f"# {finding.resource.name}", finding.snippet.partition("# Or, to keep")[0])
        else:
            label, region = finding.snippet.split()[4].partition(".")[2], finding.resource.location
            block = f'resource "google_compute_address" "{label}" {{\n name = "web"\n region = "{region}"\n}}'
            terraform.write("\n".join([(terraform.folder / "main.tf").read_text(), finding.snippet, block, ""]))

    assert "2 imported, 0 added, 3 changed, 0 destroyed" in terraform.run("apply").stdout
    assert operator.findings() == operator.findings(terraform.state, **unmanaged) == ()


def test_what_an_apply_would_replace_is_said_and_a_boot_disk_is_mended_without_one(operator):
    world = operator.world
    world[f"{ZONE}/disks/data"]["sizeGb"] = "20"
    world[f"{REGION}/subnetworks/main"]["ipCidrRange"] = "10.0.0.0/20"
    boot = {"provisionedIops": "4000", "resourcePolicies": [f"{ROOT}{REGION}/resourcePolicies/other"]}
    world[f"{ZONE}/disks/tuned"].update(boot)
    plan = operator.terraform.run("plan").stdout

    findings = operator.follow(*["attribute-drift"] * 3)

    assert all("would replace this" in f.advice and f"# {f.address} must be replaced" in plan for f in findings)
    assert [finding.resource.name for finding in operator.findings()] == ["main", "data"]


def test_gcloud_puts_labels_back(operator):
    relabel(operator.sim, f"{ZONE}/instances/tuned", env="test")
    operator.world[f"{ZONE}/disks/data"]["labels"]["debug"] = "true"

    operator.follow("label-drift", "label-unmanaged")

    assert operator.findings() == ()


def test_gcloud_puts_pools_and_a_migs_vms_back(operator):
    sim, old = operator.sim, f"{REGION}/targetPools/old"
    detached = f"{ZONE}/instanceGroupManagers/detached"
    by_hand(sim, "PATCH", f"{REGION}/instanceGroupManagers/attached", {"targetPools": [ROOT + old]})
    by_hand(sim, "POST", f"{detached}/setTargetPools", {"targetPools": []})
    [vm] = (body for path, body in operator.world.items() if "/instances/detached-" in path)
    mark = next(item for item in vm["metadata"]["items"] if item["key"] == "instance-template")
    mark["value"] = mark["value"].replace("/base", "/rotated")
    assert operator.world[old]["instances"]
    operator.world[f"{REGION}/targetPools/own"]["instances"] = []

    operator.follow("target-pool-still-attached", "target-pool-detached", "mig-outdated-instances", "attribute-drift")

    assert "instances" not in operator.world[old]
    assert operator.findings() == ()


def test_gcloud_disables_each_kind_of_open_rule(operator):
    rule = operator.copy(f"{GLOBAL}/firewalls/office", "debug", sourceRanges=["0.0.0.0/0"])
    match = {"srcIpRanges": ["0.0.0.0/0"], "layer4Configs": [{"ipProtocol": "all"}]}
    for policy in [path for path in operator.world if path.split("/")[-2] == "firewallPolicies"]:
        opening = {"priority": 7, "action": "allow", "direction": "INGRESS", "match": match}
        by_hand(operator.sim, "POST", f"{policy}/addRule", opening)

    operator.follow(*["firewall-unmanaged"] * 4)

    assert operator.world[rule]["disabled"]
    assert operator.findings() == ()


def test_gcloud_closes_the_firewalls_that_an_apply_would_leave_open(operator):
    terraform, rules = operator.terraform, f"{GLOBAL}/firewalls"
    office, tagged, egress = (operator.world[f"{rules}/{name}"] for name in ("office", "tagged", "egress"))
    office["sourceRanges"] = tagged["sourceRanges"] = egress["destinationRanges"] = ["0.0.0.0/0"]
    del tagged["sourceTags"]
    terraform.run("plan", "-out=opened.plan")
    plan = json.loads(terraform.run("show", "-json", "opened.plan").stdout)
    planned = {each["name"]: each["change"]["after"].get("source_ranges") for each in plan["resource_changes"]}
    assert (planned["office"], planned["tagged"]) == (["0.0.0.0/0", "10.1.0.0/16"], ["0.0.0.0/0"])

    operator.follow(*["firewall-widened"] * 3)

    assert operator.findings() == operator.findings(terraform.state) == ()


def test_terraform_puts_back_what_it_enforces(operator):
    world, checks = operator.world, f"{GLOBAL}/httpHealthChecks"
    world[f"{GLOBAL}/firewalls/office"]["sourceRanges"] = ["0.0.0.0/0", "10.1.0.0/16"]
    world[f"{TEMPLATES}/relabelled"]["properties"]["labels"]["env"] = "test"
    world[f"{GLOBAL}/snapshots/data"]["id"] = "1"
    del world[f"{checks}/lost"]

    operator.follow("firewall-widened", "label-drift", "resource-missing", "resource-replaced")

    assert {finding.check for finding in operator.findings()} <= {"resource-replaced"}
    assert operator.findings(operator.terraform.state) == ()


def test_templates_that_were_left_behind_go_and_a_second_owner_lets_go(operator):
    terraform = operator.terraform
    deposed, orphan = (operator.copy(f"{TEMPLATES}/rotated", name) for name in ("before", "orphan"))
    by_hand(operator.sim, "POST", f"{ZONE}/instanceGroupManagers", {"name": "canary", "instanceTemplate": deposed})
    state = json.loads(terraform.state.read_text())
    resources = {each["type"].removeprefix("google_compute_"): each for each in state["resources"]}
    current = resources["instance_template"]["instances"][-1]
    before = json.loads(json.dumps(current).replace("/rotated", "/before")) | {"deposed": "00000001"}
    before["attributes"]["name"] = "before"
    resources["instance_template"]["instances"].append(before)
    terraform.state.write_text(json.dumps(state))
    shared = resources["http_health_check"] | {"instances": resources["http_health_check"]["instances"][-1:]}
    other = terraform.folder / "other.tfstate"
    other.write_text(json.dumps(state | {"lineage": "0", "resources": [shared]}))
    states = [other, terraform.state]

    operator.follow("resource-claimed-twice", "template-deposed", "template-orphaned", states=states)

    assert operator.world.keys().isdisjoint((deposed, orphan))
    # The owner that let go still has its block, which an apply would create again.
    [left] = operator.findings(*states)
    assert (left.check, left.source) == ("code-not-applied", str(terraform.state))
    assert left.block == f"{shared['type']}.{shared['name']}"
