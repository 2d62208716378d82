"""A bad week in a terminal: each finding is short, and has what a person needs to decide."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from driftd.model.changes import Change
from driftd.model.refs import ref_of
from driftd.model.text import share
from driftd.report import Format, render, table
from driftd.report.writers import fitting_first
from driftd.sim import Simulator
from tests.estate import read_json, scan
from tests.report.test_html import finding, report_of
from tests.report.test_writers import write
from tests.services.worlds import NUMBER, project, state_of

CASES = Path(__file__).parents[1] / "cases"
EDITS = """firewall-range vm-machine-type vm-label-changed disk-size address-label-removed mig-named-port
    health-check-path backend-timeout pool-affinity subnet-private-access router-advertise route-priority
    autoscaler-deleted autoscaler-limits""".split()  # noqa: SIM905
BUCKET = "//storage.googleapis.com/b/logs"
INLINE, EDGE = (f"projects/acme/global/securityPolicies/{name}" for name in ("inline", "edge"))


def merged(body, patch):
    if not (isinstance(body, dict) and isinstance(patch, dict)):
        return patch
    return {
        key: each
        for key, each in (body | {k: merged(body.get(k), v) for k, v in patch.items()}).items()
        if each is not None
    }


def flat(text):
    return " ".join(text.split())


def bad_week(folder):
    """Scan varied edits, among them one in a module, a bucket's and a grant."""
    shutil.copytree(CASES / "broad", folder, dirs_exist_ok=True)
    bucket = {"id": "logs", "name": "logs", "project": "shop", "versioning": [{"enabled": True}]}
    grant = {"bucket": "b/logs", "role": "roles/storage.objectViewer", "members": ["group:ops@example.com"]}
    objects = [("google_storage_bucket.logs", bucket), ("google_storage_bucket_iam_binding.read", grant)]
    (folder / "data.tfstate").write_text(state_of(objects))
    world = read_json(folder / "world.json") | project("shop")
    world[BUCKET] = {"name": "logs", "projectNumber": NUMBER, "versioning": {"enabled": False}}
    world[f"{BUCKET}/iamPolicy"] = {"bindings": [{"role": grant["role"], "members": [*grant["members"], "allUsers"]}]}
    with Simulator(world) as sim:
        for edit in (each for each in read_json(folder / "mutations.json") if each["name"] in EDITS):
            sim.record(edit["path"], "patch" if edit["patch"] else "delete", caller="dev@example.com")
            if body := merged(sim.world.pop(edit["path"]), edit["patch"]):
                sim.world[edit["path"]] = body
        return scan(sim.url, [folder / "data.tfstate"], repos=[{"path": folder}])


def test_a_finding_takes_about_ten_lines_and_details_has_the_rest(tmp_path):
    report = bad_week(tmp_path)
    short, full = table.render(report), table.render(report, details=True)
    assert (len(report.findings) >= 15, report.gaps) == (True, ())
    # A command counts as one line, since how many it takes depends on the name of the temporary folder.
    lines = [line for line in short.partition("\n\n`driftd fix`")[0].replace("\\\n", "").splitlines() if line]
    assert len(lines) <= 10 * len(report.findings)
    assert [flat(short).count(words) for words in ("--details", "asks before it writes", "an edit there")] == [1, 1, 0]
    for each in report.findings:
        [block] = (flat(block) for block in short.split("\n\n") if each.id in block)
        advice = each.advice_parts
        needed = [each.resource, each.address, each.location, *(c.field for c in each.changes)]
        needed += [getattr(warning, "brief", warning) for warning in advice.warnings]
        needed += [f"driftd fix --finding {each.id}" if advice.fix else advice.undo.text]
        needed += [last.principal for last in each.changed_by or ()]
        assert [fact for fact in needed if fact and str(fact) not in block] == []
        assert all(option.text in flat(full) for _, option in advice.options)
        assert (each.fingerprint or "") in full


def test_details_reach_the_screen_and_a_file(driftd, estate, tmp_path):
    estate.world[estate.vm("db", env="prod")]["labels"] = {"env": "dev"}
    flags = ("--state", estate.save(), "--endpoint", estate.sim.url)
    assert ["  keep " in driftd("scan", *flags, *more).out for more in ((), ("--details",))] == [False, True]
    driftd("scan", *flags, "--details", "--output", tmp_path / "report")
    assert "  keep " in (tmp_path / "report").read_text()


def test_a_removed_or_added_rule_says_what_it_was_and_the_outage_reads_well(driftd):
    with Simulator(read_json(CASES / "outage/world.json")) as sim:
        rules = sim.world["projects/acme-prod/global/securityPolicies/armor"]["rules"]
        match = {"versionedExpr": "SRC_IPS_V1", "config": {"srcIpRanges": ["198.51.100.7/32"]}}
        rules.append({"priority": 5, "action": "allow", "match": match})
        flags = ("--state", CASES / "outage/terraform.tfstate", "--endpoint", sim.url)
        scanned, fixed = (flat(driftd(command, *flags).out) for command in ("scan", "fix"))
    gone, new = (
        "1000 (action=deny(403), src_ip_ranges=203.0.113.0/24,",
        "5 (action=allow, src_ip_ranges=198.51.100.7/32,",
    )
    assert (f"removed {gone}" in scanned, f"added {new}" in scanned) == (True, True)
    assert (f"adds {gone}" in fixed, f"removes {new}" in fixed) == (True, True)
    assert "into network prod, and is in no state that driftd read." in scanned
    assert "Not compared: 1 random_string resource;" in scanned


def test_a_rule_that_is_spelled_out_keeps_its_secrets(driftd):
    with Simulator(read_json(CASES / "policies/world.json")) as sim:
        moved = sim.world[INLINE]["rules"].pop(0)
        sim.world[EDGE]["rules"][0] = moved | {"priority": 7, "match": sim.world[EDGE]["rules"][0]["match"]}
        del sim.world["locations/global/securityPolicies/126259849112"]["rules"][0]
        flags = ("--state", CASES / "policies/terraform.tfstate", "--endpoint", sim.url, "--details")
        scanned, fixed = (flat(driftd(command, *flags).out) for command in ("scan", "fix"))
    assert "zzsecret" not in scanned + fixed
    assert "It had action=deny(403) and match=(sensitive)." in scanned
    assert "It had action=deny(403), src_ip_ranges=192.0.2.0/24" in scanned


@pytest.mark.parametrize(
    ("field", "operations", "first"),
    [
        ("service_account.email", "start setServiceAccount stop insert", "setServiceAccount"),
        ("labels.disk", "attachDisk setLabels", "setLabels"),
        ("metadata.a", "setLabels setCommonInstanceMetadata", "setCommonInstanceMetadata"),
        ("target_size", "setNamedPorts resize", "resize"),
        ("rule", "setIamPolicy removeRule patch", "removeRule"),
        ("target_pools", "patch setTargetPools", "patch"),
        ("description", "start stop insert", "start"),
    ],
)
def test_the_newest_write_that_fits_the_field_is_first(field, operations, first):
    writes = tuple(write(operation=name, minutes_ago=at) for at, name in enumerate(operations.split()))
    ordered = fitting_first(finding(address="a.b", changes=(Change(field, "a", "b"),), changed_by=writes))
    assert (ordered[0].operation, set(ordered)) == (first, set(writes))


def test_a_grant_is_fitted_by_a_write_to_the_policy():
    writes = (write(operation="update"), write(operation="setIamPermissions", minutes_ago=1))
    grant = replace(finding(changed_by=writes), resource=ref_of(f"{BUCKET}/iamPolicy/roles/owner"))
    assert fitting_first(grant) == writes[::-1]


@pytest.mark.parametrize("form", [Format.TABLE, Format.MARKDOWN, Format.SARIF])
def test_the_last_write_is_still_named_and_json_keeps_its_order(form):
    writes = (write("ops", "start"), write("eve", "setServiceAccount", minutes_ago=2), write("ci", minutes_ago=9))
    report = report_of(finding(changes=(Change("service_account.email", "a", "b"),), changed_by=writes))
    assert (
        "Written by eve (setServiceAccount) at 2026-01-15 09:10 UTC, which fits the change. "
        "Last written by ops (start) at 2026-01-15 09:12 UTC. Also by ci."
    ) in flat(render(report, form).replace("`", ""))
    assert json.loads(render(report, Format.JSON))["findings"][0]["changed_by"][0]["operation"] == "start"


def test_fix_shows_a_mass_edit_once_and_logs_only_if_asked(driftd, estate, tmp_path):
    for number in range(5):
        vm = estate.vm(f"vm-{number}", env=f"was-{number % 2}")
        estate.world[vm]["labels"] = {"env": "dev" if number else "odd"}
    flags = ("--state", estate.save(), "--endpoint", estate.sim.url)
    assert '"finding opened"' in driftd("fix", *flags, "--ledger", tmp_path / "a", "--log-level", "info").err
    assert driftd("scan", *flags, "--ledger", tmp_path / "b").err == ""
    assert driftd("fix", *flags, "--details", "--ledger", tmp_path / "b").out.count("Set 1 label") == 5
    done = driftd("fix", *flags, "--action", "restore-labels", "--apply", "--yes")
    assert ("{" in done.err, done.out.count("Set 1 label"), "4 resources" in done.out) == (False, 2, True)
    assert done.out.index("odd") < done.out.index("4 resources")
    for action in driftd("journal", "--format", "json").report["actions"]:
        assert action["id"] in done.out
    assert all(
        f"labels.env after: was-{n % 2}" in line for n in (1, 2) for line in done.out.splitlines() if f"vm-{n}" in line
    )


def test_a_share_is_worded_as_a_person_would():
    pairs = ((0, 1), (0, 3), (1, 1), (1, 3), (2, 2), (3, 3))
    worded = ["no VM", "none of the 3 VMs", "the only VM", "1 of the 3 VMs", "both VMs", "all 3 VMs"]
    assert [share(*pair, "VM") for pair in pairs] == worded


def test_a_report_that_left_nothing_out_does_not_say_so(driftd):
    assert "Not compared" not in driftd("demo").out


def test_a_scan_that_read_nothing_does_not_count_zeros(driftd, estate):
    told = driftd("scan", "--state", estate.folder / "absent.tfstate", "--endpoint", estate.sim.url).out
    assert "Incomplete: 1 gap. Nothing was compared. Read no state in " in flat(told)
