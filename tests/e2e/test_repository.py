"""Real Terraform and OpenTofu in a team's repository, and `driftd scan --repo` on what they leave."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from driftd.sim import Simulator
from tests.e2e.background import run
from tests.e2e.http_backend import http_backend
from tests.e2e.terraform import OPENTOFU, TERRAFORM, Terraform, loopback_environment
from tests.terraform.code.tree import backend, call, write

PROVIDER = 'provider "google" {\n  project = "acme"\n  default_labels = { org = "a" }\n}\n'
OUTER = 'variable "name" {}\nmodule "inner" {\n  source = "../inner"\n  name = var.name\n}\n'
INNER = """variable "name" {}

resource "google_compute_http_health_check" "this" {
  count = 1
  name  = var.name
  port  = 80
}
"""
CALL = 'module "app" {\n  source = "../../modules/outer"\n  for_each = toset(["a.b"])\n  name = "%s"\n}\n'
CHECKS = "projects/acme/global/httpHealthChecks"


@pytest.fixture
def sim():
    with Simulator() as simulator:
        yield simulator


def root(sim, tmp_path, folder, program=TERRAFORM):
    (home := tmp_path / "homes" / folder.name).mkdir(parents=True)
    terraform = Terraform(sim, home, program=program)
    terraform.folder = folder
    return terraform


def driftd(sim, folder, *arguments, expect):
    environment = loopback_environment(sim, folder)
    return run(sys.executable, "-m", "driftd", *arguments, expect=expect, cwd=folder, env=environment).stdout


def scan(sim, folder, *arguments, expect):
    return json.loads(driftd(sim, folder, "scan", *arguments, "--endpoint", sim.url, "--format=json", expect=expect))


def test_every_state_of_a_tree_is_found_and_each_finding_has_its_line(sim, tmp_path):
    files = {
        "modules/outer/main.tf": OUTER,
        "modules/inner/check.tf": INNER,
        "envs/apps/main.tf": PROVIDER + CALL % "app-${terraform.workspace}",
        "envs/edge/main.tf": PROVIDER + backend("http"),
        "envs/edge/call.tofu": CALL % "edge",
    }
    repo = write(tmp_path / "repo", files)
    apps, edge = root(sim, tmp_path, repo / "envs/apps"), root(sim, tmp_path, repo / "envs/edge", OPENTOFU)

    def in_two_workspaces():
        apps.init("7.33.0")
        apps.apply()
        apps.run("workspace", "new", "blue")
        apps.apply()

    with http_backend() as address, ThreadPoolExecutor() as pool:
        applied = pool.submit(in_two_workspaces)
        edge.init("7.33.0", f"-backend-config=address={address}")
        edge.apply()
        applied.result()
        report = scan(sim, repo, "--repo", ".", expect=0)
        local = ["envs/apps/terraform.tfstate", "envs/apps/terraform.tfstate.d/blue/terraform.tfstate"]
        assert sorted(state["source"] for state in report["states"]) == [*local, address]
        assert (report["findings"], report["gaps"], report["notes"]) == ([], [], [])

        for name in ("app-blue", "app-default", "edge"):
            sim.world[f"{CHECKS}/{name}"]["port"] = 8080
        findings = scan(sim, repo, "--repo", ".", expect=1)["findings"]
        assert [each["location"] for each in findings] == [{"file": "modules/inner/check.tf", "line": 3}] * 3
        starts = (
            "env TF_WORKSPACE=blue terraform -chdir=envs/apps",
            "env TF_WORKSPACE=default terraform -chdir=envs/apps",
            "tofu -chdir=envs/edge",
        )
        assert [f"\n{start} apply " in each["advice"] for start, each in zip(starts, findings, strict=True)] == [
            True
        ] * 3

        (config := repo / "driftd.yaml").write_text(driftd(sim, repo, "discover", ".", expect=0))
        discovered = scan(sim, tmp_path, "--config", config, expect=1)["findings"]
        assert [(each["id"], each["changes"]) for each in discovered] == [
            (each["id"], each["changes"]) for each in findings
        ]


VM = """resource "google_compute_instance" "%s" {
  name         = "%s"
  zone         = "us-central1-a"
  machine_type = "e2-small"
  tags         = ["web"]
  labels       = { env = "a", team = "a" }
  metadata     = { one = "a", two = "a" }
  boot_disk { source = "projects/acme/zones/us-central1-a/disks/%s" }
  network_interface {
    network    = "default"
    stack_type = "IPV4_ONLY"
  }
  network_interface {
    network    = "second"
    stack_type = "IPV4_ONLY"
  }
  lifecycle { ignore_changes = %s }
}
"""
FORMS = {
    "none": "[]",
    "all": "all",
    "attributes": "[labels, tags]",
    "keys": '[labels["env"], metadata["one"]]',
    "index": "[network_interface[1].stack_type]",
    "effective": '[effective_labels["org"]]',
    "computed": "[terraform_labels]",
    "overridden": "[tags]",
}
OVERRIDE = 'resource "google_compute_instance" "overridden" {\n  lifecycle { ignore_changes = [metadata] }\n}\n'


def planned_fields(change):
    """What a plan would change in the cloud, named as driftd's fields are."""
    before, after = change["before"], change["after"]
    fields = {"tags"} if before["tags"] != after["tags"] else set()
    for attribute, name in {"effective_labels": "labels", "metadata": "metadata"}.items():
        fields |= {f"{name}.{key}" for key, value in after[attribute].items() if before[attribute].get(key) != value}
    cards = enumerate(zip(before["network_interface"], after["network_interface"], strict=True))
    return fields | {
        f"network_interface.{n}.stack_type" for n, (old, new) in cards if old["stack_type"] != new["stack_type"]
    }


def test_each_form_of_ignore_changes_ignores_what_a_real_plan_does(sim, tmp_path):
    text = "".join(VM % (name, name, name, ignored) for name, ignored in FORMS.items())
    repo = write(
        tmp_path / "repo",
        {"main.tf": PROVIDER + call("vms", "./vms"), "vms/main.tf": text, "vms/override.tf": OVERRIDE},
    )
    for name in FORMS:
        sim.world[f"projects/acme/zones/us-central1-a/disks/{name}"] = {
            "name": name,
            "sizeGb": "10",
            "type": "pd-standard",
        }
    terraform = root(sim, tmp_path, repo)
    terraform.init("7.33.0")
    terraform.apply()
    for name in FORMS:
        vm = sim.world[f"projects/acme/zones/us-central1-a/instances/{name}"]
        vm["tags"]["items"] = ["other"]
        vm["labels"] |= dict.fromkeys(("env", "team", "org"), "b")
        vm["metadata"]["items"] = [{"key": key, "value": "b"} for key in ("one", "two")]
        for card in vm["networkInterfaces"]:
            card["stackType"] = "IPV4_IPV6"

    reported = {name: set() for name in FORMS}
    for finding in scan(sim, repo, "--repo", ".", expect=1)["findings"]:
        if finding["status"] == "open" and finding["address"]:
            reported[finding["address"].rpartition(".")[2]] |= {change["field"] for change in finding["changes"]}
    plan = json.loads(terraform.plan_json().read_text())
    assert reported == {each["name"]: planned_fields(each["change"]) for each in plan["resource_changes"]}
    assert (len(reported["none"]), reported["all"]) == (8, set())
