"""Recorded bodies of the real API, each with the state that the real provider wrote. Read from DRIFTD_CORPUS."""

import pytest

from driftd.sim import Simulator
from tests.estate import read_json, scan


def scanned(folders, name):
    """Each folder has projects of its own, so one scan takes them all."""
    world = {path: body for folder in folders for path, body in read_json(folder / name).items()}
    with Simulator(world) as sim:
        report = scan(sim.url, [folder / "terraform.tfstate" for folder in folders])
    assert (report.gaps, report.coverage.not_compared) == ((), {})
    return report, [finding for finding in report.findings if finding.check != "ssh-key-added"]


@pytest.fixture
def folders(corpus):
    return sorted(path.parent for path in corpus.glob("recorded/*/expected.json"))


def test_every_type_is_compared_and_no_recording_gives_a_finding(folders):
    report, findings = scanned(folders, "world.json")

    assert [(finding.resource, finding.check, finding.changes) for finding in findings] == []
    assert report.coverage.compared.keys() == {t for f in folders for t in read_json(f / "expected.json")["types"]}
    assert len(report.coverage.compared) >= 68


def test_each_recorded_update_is_named_and_nothing_else_is(folders):
    updated = [folder for folder in folders if (folder / "world-after.json").exists()]
    expected = [read_json(folder / "expected.json") for folder in updated]
    wanted = {
        (ref, name.removeprefix("effective_"))
        for each in expected
        for ref, names in (*each["changed"].items(), *((ref, ["gone"]) for ref in each.get("missing", ())))
        for name in names
    }

    _, findings = scanned(updated, "world-after.json")

    named = {(finding.resource, change.field.partition(".")[0]) for finding in findings for change in finding.changes}
    assert named | {(finding.resource, "gone") for finding in findings if not finding.changes} == wanted
    assert {finding.check for finding in findings if not finding.changes} == {"resource-missing"}
    assert sum(bool(each["changed"] or each.get("missing")) for each in expected) >= 43
