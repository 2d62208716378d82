"""Every type, as the real provider records it from bodies that have every field. Each version is probed once."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pytest

from driftd.catalog.registry import TERRAFORM_TYPES, kind_of
from driftd.catalog.tree import Block, LeftOut, walk
from driftd.compare.setters import PARTIAL_TYPES
from driftd.sim import Fault, Simulator
from driftd.terraform.state.objects import identity, project_of
from scripts.generate import simulator
from scripts.generate.catalog import applies, facts, index, shapes, writes
from scripts.generate.catalog.probe import NEWEST, OLDEST, ONLY_IN_OLDEST
from scripts.generate.catalog.services import records
from scripts.generate.role import READ_PERMISSIONS
from tests.e2e.edits import edited
from tests.estate import API, scan

pytestmark = pytest.mark.xdist_group("catalog")

# Made-up bodies name images that do not exist and labels that no configuration has.
CHECKS = {"disable": ["template-image-missing", "label-unmanaged"]}
# A bare body lacks what Google always gives, such as a rule's priority or the address of a service account.
NEVER_BARE = {
    "backendServices": {"iap.enabled"},
    "firewalls": {"log_config", "priority"},
    "instanceGroupManagers": {"auto_healing_policies"},
    "instances": {"guest_accelerator", "scheduling.automatic_restart", "service_account"},
    "instanceTemplates": {"guest_accelerator", "scheduling.automatic_restart", "service_account"},
    "packetMirrorings": {"priority"},
    "routes": {"priority"},
    "subnetworks": {"log_config"},
}


@dataclass
class Probed:
    sim: Simulator
    state: Path
    readings: dict

    def scan(self, checks=CHECKS):
        return scan(self.sim.url, [self.state], checks=checks)


@pytest.fixture(params=[NEWEST, OLDEST])
def probed(request, probes, tmp_path):
    with Simulator() as sim:
        (tmp_path / "terraform.tfstate").write_text(probes[request.param].estate(sim))
        yield Probed(sim, tmp_path / "terraform.tfstate", probes[request.param].readings)


def test_the_generated_facts_are_not_stale(probes):
    files = index.files(probes[NEWEST], probes[OLDEST]) | shapes.files() | simulator.files() | records.learn()

    assert [path.name for path, text in files.items() if path.read_text() != text] == [], "run `make generate`"
    assert set(index.DATA.rglob("*.json")) <= {*files, index.APPLIES, writes.WRITES, *records.APPLIES.values()}


def test_what_an_apply_does_is_not_stale(probes, tmp_path):
    """Of a few types, since it takes a plan for each attribute."""
    recorded = json.loads(index.APPLIES.read_text())
    learnt = applies.learn(tmp_path, [f"google_compute_{name}" for name in ("disk", "firewall", "subnetwork")])

    assert recorded.keys() == probes[NEWEST].types.keys(), "run `make generate`"
    assert {name: recorded[name] for name in learnt} == learnt, "run `make generate`"


def test_what_an_apply_does_beside_compute_is_not_stale():
    """Of a few services, since it takes a plan for each attribute."""
    files = records.learn_applies(["projects", "kms", "storage"])

    assert [path for path, text in files.items() if path.read_text() != text] == [], "run `make generate`"


def test_every_type_of_the_provider_is_probed(probes):
    assert probes[NEWEST].readings.keys() | {ONLY_IN_OLDEST} == probes[NEWEST].types.keys() <= TERRAFORM_TYPES.keys()
    assert ONLY_IN_OLDEST in probes[OLDEST].readings
    assert len(probes[NEWEST].types) == 156


def is_unreal(finding):
    fields = {change.field for change in finding.changes}
    return fields and fields <= NEVER_BARE.get(kind_of(finding.resource).name, set())


def test_state_that_the_provider_wrote_gives_no_finding_against_the_same_body(probed):
    report = probed.scan()

    bare = {f"{name}.{each.samples[1].name}" for name, each in probed.readings.items()}
    assert [(f.address, f.check, f.changes) for f in report.findings if not (f.address in bare and is_unreal(f))] == []
    assert (report.gaps, report.coverage.not_compared) == ((), {})
    assert report.coverage.compared == {name: len(each.samples) for name, each in probed.readings.items()}


def test_every_type_that_can_be_deleted_is_missed(probed):
    probed.sim.world.clear()

    report = probed.scan()

    found = {(f.address.partition(".")[0], f.check) for f in report.findings}
    assert report.gaps == ()
    assert {
        name for name in probed.readings.keys() - PARTIAL_TYPES if not TERRAFORM_TYPES[name][0].outlives_destroy({})
    } <= {name for name, check in found if check == "resource-missing"}


def test_every_part_is_missed_when_its_parent_stays(probed):
    parts = {name for name in probed.readings if TERRAFORM_TYPES[name][0].parent}
    for sample in (sample for name in parts for sample in probed.readings[name].samples):
        for path in sample.in_cloud.keys() - {sample.path}:
            probed.sim.world.pop(path, None)
        probed.sim.world[sample.path] = {"name": sample.name, "selfLink": API + sample.path}
    probed.sim.grouped.clear()

    report = probed.scan()

    # As for the provider, these are still there with nothing in them.
    emptied = {name for name in parts if name.endswith(("_iam_binding", "_iam_policy", "_network_endpoints"))}
    assert report.gaps == ()
    assert {(f.address.partition(".")[0], f.check) for f in report.findings if f.resource != f.resource.whole} == {
        (name, "attribute-drift" if name in emptied else "resource-missing") for name in parts
    }


def test_nothing_is_called_clean_or_gone_when_no_read_is_allowed(probed):
    probed.sim.faults.append(Fault("permission-denied"))

    report = probed.scan()

    assert (report.findings, report.coverage.compared) == ((), {})
    named = {name for gap in report.gaps for name in re.findall(r"Grant (compute\.\w+\.\w+)", gap.message)}
    assert "compute.urlMaps.list" in named <= set(json.loads(READ_PERMISSIONS.read_text()))


def test_the_read_role_is_exactly_the_permissions_of_the_calls_that_scans_make(probes, estate, needed):
    estate.template("orphan", managed=False)
    template = estate.template("web", image="projects/acme/global/images/family/web")
    estate.world[estate.group("web", template, size=1)]["targetPools"] = [API + estate.pool("legacy")]
    estate.world[estate.vm("vm", env="prod")]["labels"] = {}
    # Behind so many global operations, those of a zone and a region are read from their own lists.
    for number in range(3000):
        operation = {"name": f"busy-{number}", "status": "DONE", "insertTime": datetime.now(UTC).isoformat()}
        estate.sim.operations[f"projects/acme/global/operations/busy-{number}"] = operation
    assert estate.scan(checks={"enable": ["*"]}).complete
    # A resource that has gone is listed, then fetched to make sure.
    for each in probes.values():
        with Simulator() as elsewhere:
            (estate.folder / "gone.tfstate").write_text(each.estate(elsewhere, 1))
        assert estate.scan(estate.folder / "gone.tfstate").complete

    assert needed == set(json.loads(READ_PERMISSIONS.read_text()))


def fields_named(type_name, attributes, body):
    kind, _ = TERRAFORM_TYPES[type_name]
    ref = identity(type_name, attributes, project_of(attributes))
    live = kind.from_api(ref, {"items": [body]} if kind.name == "networkEndpointSets" else body)
    changes = kind.attributes.compare(kind.from_state(ref, attributes).attributes, live.attributes, "")
    return {re.sub(r"\.\d+(?=\.|$)", "", change.field) for change in changes}


def is_left_out(tree, path):
    return any(isinstance(entry, LeftOut) and f"{path}.".startswith(f"{each}.") for each, entry in tree.items())


@pytest.mark.parametrize("version", [NEWEST, OLDEST])
def test_each_compared_field_that_is_changed_alone_is_named(probes, version):
    tried, unnamed = 0, []
    for name, reading in probes[version].readings.items():
        tree = dict(walk(TERRAFORM_TYPES[name][0].attributes))
        pairs = [(s.body | s.recipe.body, state) for s, state in zip(reading.samples, reading.states, strict=True)]
        for path, fact in facts.learnt(reading).items():
            if "api" not in fact or is_left_out(tree, path):
                continue
            tried += 1
            # Some fields show only beside a flag that is false, so any body but the bare one may be the one.
            outcomes = (fields_named(name, state, edited(body, fact["api"])) for body, state in pairs[:1] + pairs[2:])
            if not any(
                f"{path}.".startswith(f"{field}.") or field.startswith(f"{path}.")
                for each in outcomes
                for field in each
            ):
                unnamed.append((name, path))

    assert unnamed == []
    assert tried > (2000 if version == NEWEST else 1400)


def test_what_the_provider_marks_sensitive_is_masked_or_never_read(probes):
    marked = {
        (name, path)
        for each in probes.values()
        for name, resource_type in each.types.items()
        for path, attribute in resource_type.attributes.items()
        if attribute.sensitive and name in TERRAFORM_TYPES
    }
    trees = {name: dict(walk(TERRAFORM_TYPES[name][0].attributes)) for name, _ in marked}
    read = {(name, path) for name, path in marked if not isinstance(trees[name].get(path), LeftOut | Block | None)}

    assert len(marked) > 30
    assert read
    assert {(name, path) for name, path in read if not trees[name][path].secret} == set()
