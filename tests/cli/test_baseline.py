import json
import re
import shutil

import pytest

from driftd.sim import Fault
from tests.estate import CASES, lock, read_json
from tests.triage.accepting import OFFICE, drifted_vm, firewall

FILE = "baseline.json"


@pytest.fixture
def run(estate, driftd, monkeypatch):
    monkeypatch.chdir(estate.folder)
    return lambda *more, states=(): driftd(*estate.arguments(*states), *more)


def held(estate):
    return [
        entry["resource"].rpartition("/")[2] for entry in json.loads((estate.folder / FILE).read_text())["findings"]
    ]


def open_findings(result):
    return [finding for finding in result.report["findings"] if finding["status"] == "open"]


def test_with_300_findings_a_baseline_passes_and_one_new_or_worse_stands_out(estate, run):
    vms, clean = [drifted_vm(estate, f"vm-{number}") for number in range(300)], estate.vm("clean", env="prod")
    assert run().code == 1
    written = run("--write-baseline", FILE)
    assert (written.code, "300 findings: 300 new" in written.err) == (0, True)
    passing = run("--baseline", FILE)
    assert (passing.code, "300 ignored" in passing.out, len(passing.out.splitlines()) < 6) == (0, True, True)

    estate.world[clean]["labels"] = {}
    new = run("--baseline", FILE)
    assert (new.code, new.out.count("label-drift"), "instances/clean" in new.out) == (1, 1, True)
    assert "accepted" not in new.out

    estate.world[clean]["labels"] = {"env": "prod"}
    estate.world[vms[7]]["labels"]["env"] = "test"
    worse = run("--baseline", FILE)
    assert (worse.code, worse.out.count("label-drift"), "instances/vm-7" in worse.out) == (1, 1, True)
    assert "changed since it was accepted" in " ".join(worse.out.split())

    for vm in vms:
        estate.world[vm]["labels"]["env"] = "prod"
    [note] = run("--baseline", FILE, "--format=json").report["notes"]
    assert ("300 baseline findings" in note, "297 more" in note, len(note) < 200) == (True, True, True)


def test_a_firewall_accepted_for_one_office_fails_once_it_is_open_to_everyone(estate, run):
    rule = firewall(estate, OFFICE)
    run("--write-baseline", FILE)
    assert run("--baseline", FILE).code == 0
    estate.world[rule]["sourceRanges"].append("0.0.0.0/0")
    result = run("--baseline", FILE, "--format=json")
    assert (result.code, [f["check"] for f in open_findings(result)], result.report["notes"]) == (
        1,
        ["firewall-widened"],
        [],
    )


def test_the_file_is_the_same_from_another_checkout_and_order(estate, run, monkeypatch):
    for name in ("b", "c", "a"):
        drifted_vm(estate, name)
    run("--write-baseline", FILE)
    estate.resources.reverse()
    moved = estate.save("elsewhere/main.tfstate", serial=9)
    monkeypatch.chdir(moved.parent)
    run("--write-baseline", FILE, "--ledger=ledger.db", states=["main.tfstate"])
    assert (moved.parent / FILE).read_bytes() == (estate.folder / FILE).read_bytes()
    assert held(estate) == ["a", "b", "c"]


def test_a_plans_deletion_is_known_by_the_plans_place_beside_the_baseline(estate, driftd):
    change = {"actions": ["delete"], "before": {"id": "x"}, "after": None}
    gone = {"address": "google_sql_user.a", "mode": "managed", "type": "google_sql_user", "name": "a", "change": change}
    plan = {"format_version": "1.2", "planned_values": {}, "resource_changes": [], "resource_drift": [gone]}
    first, second = estate.folder / "first", estate.folder / "second"
    first.mkdir()
    for name in ("plan.json", "other.json"):
        (first / name).write_text(json.dumps(plan))
    scan = ("scan", "--endpoint", estate.sim.url, "--plan")
    driftd(*scan, first / "plan.json", "--write-baseline", first / FILE)
    shutil.move(first, second)
    codes = [driftd(*scan, second / name, "--baseline", second / FILE).code for name in ("plan.json", "other.json")]
    assert codes == [0, 1]


def test_a_masked_field_is_pinned_by_a_slow_digest_that_is_salted_by_its_resource(estate, run):
    for vm in (estate.vm("a"), estate.vm("b")):
        estate.attributes(vm)["metadata"] = {"token": "hush-1"}
        estate.world[vm]["metadata"] = {"items": [{"key": "token", "value": "hush-2"}]}
    run("--write-baseline", FILE)
    written = (estate.folder / FILE).read_text()
    assert (len(set(re.findall("scrypt:[0-9a-f]{32}", written))), re.findall("hush|[0-9a-f]{64}", written)) == (2, [])
    assert run("--baseline", FILE).code == 0
    assert "0 new or changed" in run("--write-baseline", FILE).err
    assert (estate.folder / FILE).read_text() == written
    estate.world[vm]["metadata"] = {"items": [{"key": "token", "value": "hush-3"}]}
    assert [f["resource"] for f in open_findings(run("--baseline", FILE, "--format=json"))] == [vm]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_reads_the_same_with_crlf_and_a_bom(estate, run, encoding):
    drifted_vm(estate)
    run("--write-baseline", FILE)
    path = estate.folder / FILE
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    (estate.folder / "driftd.yaml").write_text(f"baseline: {FILE}")
    assert run("--config=driftd.yaml").code == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "There is no baseline"),
        (b"", "line 1 is not valid JSON"),
        (b"{\n<<<<<<< HEAD", "line 2 is not valid JSON"),
        (b"\xff\xff", "not valid JSON"),
        (b'{"version": 4, "resources": ["hush"]}', "no `baseline_version`"),
        (b'{"baseline_version": 3}', "format version 3"),
        (b'{"baseline_version": 1, "findings": [{"check": "x", "severity": "info"}]}', "$.findings[0]"),
    ],
)
@pytest.mark.parametrize("command", ["scan", "fix", "serve"])
def test_a_bad_baseline_is_a_clear_error(estate, driftd, content, cause, command, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    if content is not None:
        (estate.folder / FILE).write_bytes(content)
    result = driftd(command, *estate.arguments()[1:], "--baseline", estate.folder / FILE)
    assert (result.code, result.out, cause in result.err, "hush" in result.err) == (2, "", True, False)


@pytest.mark.parametrize("name", ["state.json", "link", "new.tfstate", "no/folder.json", "."])
def test_it_never_overwrites_a_state(estate, run, name):
    drifted_vm(estate)
    state = estate.save("state.json")
    (estate.folder / "link").symlink_to(state)
    before = {path: path.read_bytes() for path in estate.folder.iterdir()}
    result = run("--write-baseline", name, states=[state])
    assert (result.code, "Unexpected" in result.err) == (2, False)
    assert {path: path.read_bytes() for path in estate.folder.iterdir()} == before


@pytest.mark.parametrize("trouble", ["denied", "locked"])
def test_an_incomplete_scan_writes_nothing_and_no_baseline_covers_its_gap(estate, run, trouble):
    drifted_vm(estate, "old")
    run("--write-baseline", FILE)
    drifted_vm(estate, "new")
    lock(estate) if trouble == "locked" else estate.sim.faults.append(Fault("permission-denied"))
    result = run("--write-baseline", FILE)
    assert (result.code, "was not written" in result.err, held(estate)) == (2, True, ["old"])
    assert run("--baseline", FILE).code == 2


@pytest.mark.parametrize("narrowing", ["project", "shard", "check", "state", "accepted gap"])
def test_a_narrowed_scan_keeps_the_entries_that_it_could_not_judge_and_does_not_note_them(estate, run, narrowing):
    estate.vm("clean")
    near = estate.save("near.tfstate", lineage="near")
    estate.resources = []
    estate.project = "acme" if narrowing == "state" else "far"
    drifted_vm(estate)
    states = [near, estate.save("far.tfstate", lineage="far")]
    run("--write-baseline", FILE, states=states)
    (estate.folder / "gaps.yaml").write_text("accept_gaps: [{project: far}]")
    if narrowing == "accepted gap":
        estate.sim.faults.append(Fault("permission-denied", "*projects/far/*"))
    flags = {
        "project": ["--project=acme"],
        "shard": ["--shard=998/999"],
        "check": ["--disable=label-drift"],
        "accepted gap": ["--config=gaps.yaml"],
    }.get(narrowing, [])
    result = run("--write-baseline", FILE, "--format=json", *flags, states=[near] if narrowing == "state" else states)
    assert (result.code, held(estate), "1 kept" in result.err) == (0, ["vm"], True)
    assert not any("baseline" in note for note in result.report["notes"])


def test_writing_again_keeps_what_stands_and_drops_what_is_over(estate, run):
    cured, _, retired = (drifted_vm(estate, name) for name in ("cured", "stands", "retired"))
    (estate.folder / "driftd.yaml").write_text(f"baseline: {FILE}")
    assert run("--config=driftd.yaml", "--write-baseline", FILE).code == 0
    estate.world[cured]["labels"]["env"] = "prod"
    del estate.world[retired], estate.resources[-1]
    drifted_vm(estate, "new")
    result = run("--config=driftd.yaml", "--write-baseline", FILE)
    assert (held(estate), "1 new or changed, 2 dropped" in result.err) == (["new", "stands"], True)
    run("--config=driftd.yaml", "--write-baseline", "copy.json", "--disable=label-drift")
    assert (estate.folder / "copy.json").read_text() == (estate.folder / FILE).read_text()


def test_what_a_rule_or_a_timed_ignore_covers_is_not_written(estate, run, driftd):
    for name in ("open", "ruled", "timed"):
        drifted_vm(estate, name)
    (estate.folder / "driftd.yaml").write_text("{ledger: ledger.db, ignore: [{resource: '*/ruled'}]}")
    timed = run("--config=driftd.yaml", "--format=json").report["findings"][-1]
    driftd("ignore", timed["id"], "--for=1h", "--config=driftd.yaml")
    run("--config=driftd.yaml", "--write-baseline", FILE)
    assert held(estate) == ["open"]


def test_entries_that_this_driftd_does_not_know_are_kept(estate, run):
    estate.vm("vm")
    strange = [("label-drift", "projects"), ("label-drift", "projects/acme/global/novel/a"), ("novel", "projects/acme")]
    entries = [{"check": check, "resource": resource, "severity": "info"} for check, resource in strange]
    (estate.folder / FILE).write_text(json.dumps({"baseline_version": 1, "findings": entries}))
    assert (run("--write-baseline", FILE).code, len(held(estate))) == (0, 3)


def test_fix_leaves_a_baselines_finding_alone_even_by_name(estate, run, driftd):
    vm = drifted_vm(estate)
    [finding] = run("--write-baseline", FILE, "--format=json").report["findings"]
    fix = ("fix", *estate.arguments()[1:], "--baseline", FILE, "--apply", "--yes")
    codes = [driftd(*fix, choice).code for choice in ("--action=restore-labels", f"--finding={finding['id']}")]
    assert (codes, estate.world[vm]["labels"]) == ([0, 1], {"env": "dev"})


@pytest.mark.parametrize("name", ["outage", "images-deleted", "labels-hidden-by-refresh"])
def test_a_recorded_estate_passes_with_its_baseline_which_has_no_digest(estate, run, name):
    estate.world.update(read_json(CASES / name / "world.json"))
    flags = [f"--plan={plan}" for plan in (CASES / name).glob("plan.json")]
    flags += ["--enable=resource-unmanaged", "--fail-on=info", "--format=json"]
    states = [CASES / name / "terraform.tfstate"]
    assert open_findings(run("--write-baseline", FILE, *flags, states=states))
    written = (estate.folder / FILE).read_text()
    assert (run("--baseline", FILE, *flags, states=states).code, re.findall("[0-9a-f]{64}", written)) == (0, [])
    run("--write-baseline", FILE, "--disable=code-not-applied", states=states)
    assert (estate.folder / FILE).read_text() == written
