"""Load balancers, VPNs, policies, IAM and project settings, as the real provider applies them from `services/`."""

import json
import re
import shutil
from dataclasses import dataclass

import pytest

from driftd.checks.unapplied import REPLACEMENT
from driftd.sim import Simulator
from driftd.sim.compute.paths import ROOT
from scripts.generate.catalog.probe import NEWEST, start_terraform
from tests.e2e.conftest import PUBLIC_IMAGES
from tests.e2e.oracle import CheckedTerraform
from tests.e2e.terraform import REPOSITORY
from tests.estate import scan
from tests.tls import write_certificate

SERVICES = REPOSITORY / "tests" / "e2e" / "services"

pytestmark = pytest.mark.xdist_group("services")


@dataclass(frozen=True)
class Services:
    """`world` and `state` are the text of each as it was applied."""

    sim: Simulator
    terraform: CheckedTerraform
    world: str
    state: str

    def restore(self):
        self.sim.world = json.loads(self.world)
        self.terraform.state.write_text(self.state)


def write_key_pair(folder):
    key, marker, certificate = write_certificate(folder / "key.pem").read_text().partition("-----BEGIN CERTIFICATE")
    (folder / "key.pem").write_text(key)
    (folder / "certificate.pem").write_text(marker + certificate)


@pytest.fixture(scope="module")
def once_applied(tmp_path_factory):
    images = {path: {"selfLink": ROOT + path, "family": family} for path, family in PUBLIC_IMAGES.items()}
    with Simulator(images) as sim:
        terraform = CheckedTerraform(sim, tmp_path_factory.mktemp("services"))
        shutil.copytree(SERVICES, terraform.folder, dirs_exist_ok=True)
        write_key_pair(terraform.folder)
        terraform.init("7.33.0")
        terraform.apply()
        yield Services(sim, terraform, json.dumps(sim.world), terraform.state.read_text())


@pytest.fixture
def services(once_applied):
    once_applied.restore()
    return once_applied


def test_a_plan_after_the_apply_is_empty(services):
    assert services.terraform.pending_changes() == {}
    assert findings(services, plan=services.terraform.folder / "plan.json") == []


def findings(services, *, plan=None, **settings):
    states = [] if plan else [services.terraform.state]
    report = scan(services.sim.url, states, plans=[plan] if plan else [], **settings)
    assert (report.gaps, report.coverage.not_compared) == ((), {})
    return [(each.address or each.resource, each.check, each.changes) for each in report.findings]


def test_every_type_is_silent_as_applied(services):
    assert findings(services, checks={"enable": ["resource-unmanaged"]}) == []


def test_edits_to_the_code_are_found_and_a_plan_has_each_finding(services):
    services.terraform.judge_seeded_edits(seed=1).check(at_least=200)


def test_a_plan_to_replace_everything_shows_no_drift(services):
    """Such a plan spells each value as the configuration does, and not as the API gave it back."""
    state = json.loads(services.state)
    for each in (each for resource in state["resources"] for each in resource["instances"]):
        each["status"] = "tainted"
    services.terraform.state.write_text(json.dumps(state))

    plan = services.terraform.plan_json()
    found = findings(services, plan=plan)

    assert {(check, changes[0]) for _, check, changes in found} == {("code-not-applied", REPLACEMENT)}
    replaced = {each["address"] for each in json.loads(plan.read_text())["resource_changes"]}
    assert {address for address, *_ in found} <= replaced


def test_the_provider_takes_the_import_block_of_every_type(services, tmp_path):
    state = json.loads(services.state)
    kept = [each for each in state["resources"] if each["type"] == "google_compute_snapshot_settings"]
    services.terraform.state.write_text(json.dumps(state | {"resources": kept}))
    report = scan(services.sim.url, [services.terraform.state], checks={"enable": ["resource-unmanaged"]})
    blocks = {finding.snippet.split()[4].partition(".")[0]: finding for finding in report.findings if finding.snippet}
    importer = start_terraform(services.sim, tmp_path, NEWEST)
    (importer.folder / "imports.tf").write_text("\n".join(finding.snippet for finding in blocks.values()))

    # Terraform's draft of a configuration needs editing for some types, so the plan as a whole fails.
    output = importer.run("plan", "-generate-config-out=draft.tf", expect=1)

    drafted = set(re.findall(r'^resource "(\w+)"', (importer.folder / "draft.tf").read_text(), flags=re.M))
    assert drafted == blocks.keys(), output.stderr
    assert len(drafted) > 45


def test_no_secret_is_kept_and_every_link_is_in_full(services):
    for unwanted in ("PRIVATE KEY", "not-a-secret", "keyValue", services.sim.url):
        assert unwanted not in services.world
    # A template keeps its image as it was spelled, and a VM's metadata names its group and template by path.
    assert set(re.findall(r'"(\w+)": \[?"projects/', services.world)) <= {"sourceImage", "value"}


def test_a_plan_after_changes_in_place_is_empty(services):
    options = ("-var=revised=true", "-parallelism=50")
    services.terraform.run("apply", "-auto-approve", *options)
    # Each change ended with a read of its own, so a refresh would only take time.
    services.terraform.run("plan", "-detailed-exitcode", "-refresh=false", *options)

    assert findings(services) == []


def test_a_destroy_leaves_only_what_cannot_be_deleted(services):
    # The provider sleeps for a minute after clearing these.
    services.terraform.state_rm("google_compute_instance_settings.zone")
    services.terraform.run("destroy", "-auto-approve", "-refresh=false", "-parallelism=50")

    assert services.sim.world.keys() - PUBLIC_IMAGES.keys() == {
        "projects/acme",
        "projects/acme-service",
        "projects/acme/global/snapshotSettings",
        "projects/acme/zones/us-central1-a/instanceSettings",
    }
