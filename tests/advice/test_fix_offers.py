"""Advice offers `driftd fix` exactly where it repairs, and its command runs as printed, from another folder."""

import json
import shlex
from datetime import UTC, datetime

import pytest

from driftd.triage import repairable
from tests.estate import API, OLD, REGION, lock
from tests.repair import revert_estate as build
from tests.repair.repair_driver import ACTIONS

DELETING = {"remediation": {"match": ["orphan"], "complete_projects": ["acme"]}}


@pytest.fixture
def scan(estate, driftd, monkeypatch, tmp_path_factory):
    """Scans from the estate's folder, and returns each finding of a check that has a repair, by its resource's name."""
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))

    def run(*flags, **settings):
        estate.save("it's $(my) state.tfstate")
        (estate.folder / "driftd.yaml").write_text(json.dumps(settings))
        given = ["--state=it's $(my) state.tfstate", f"--endpoint={estate.sim.url}", "--config=driftd.yaml", *flags]
        with monkeypatch.context() as patch:
            patch.chdir(estate.folder)
            findings = driftd("scan", *given, "--format=json").report["findings"]
        return {each["resource"].rpartition("/")[2]: each for each in findings if each["check"] in repairable.ACTIONS}

    return run


def offer(finding):
    lines = [line for line in finding["advice"].splitlines() if not line.startswith("Warning: ")]
    assert not any(line.startswith("Fix: ") for line in lines[1:])
    return shlex.split(lines[1]) if lines[0].startswith("Fix: ") else None


def offered(findings):
    return {name for name, finding in findings.items() if offer(finding)}


@pytest.mark.parametrize("action", [*ACTIONS, "revert"])
def test_the_printed_command_makes_each_repair(shop, scan, driftd, action):
    shop.timeline.now = datetime.now(UTC)
    build.opened_firewall(shop.estate) if action == "revert" else shop.drift(action)
    [finding] = scan(**DELETING).values()
    program, *arguments = offer(finding)
    assert [program, *arguments[:3]] == ["driftd", "fix", "--finding", finding["id"]]
    done = driftd(*arguments, "--yes", "--format=json")
    assert [(each["action"], each["result"]) for each in done.report["actions"]] == [(action, "done")]
    assert scan(**DELETING) == {}


def test_it_is_offered_for_just_the_findings_that_fix_repairs(shop, scan, driftd):
    estate, world = shop.estate, shop.world
    shop.timeline.now = datetime.now(UTC)
    build.opened_firewall(estate)
    world[build.backend(estate)]["timeoutSec"] = 99
    world[build.vm(estate, "forwards")]["canIpForward"] = True
    world[build.opened_firewall(estate, "replaced")]["creationTimestamp"] = OLD.replace("2020", "2021")
    del world[build.firewall(estate, "deleted")]
    group = estate.group("big", estate.template("big-t"), size=3)
    world[build.autoscaler(estate, group, maximum=2)]["autoscalingPolicy"]["maxNumReplicas"] = 9
    for action in ("detach-pool", "delete-template", "restore-labels"):
        shop.drift(action)
    estate.live(REGION, "forwardingRules", "front", target=f"{API}projects/acme/{REGION}/targetPools/lb")
    estate.template("unmatched", managed=False)

    findings = scan(**DELETING)
    assert offered(findings) == {"ssh", "api", "deleted", "orphan", "vm"}
    assert findings.keys() - offered(findings) == {"forwards", "replaced", "scaler", "web", "unmatched"}
    every = [f"--finding={finding['id']}" for finding in findings.values()]
    actions = driftd(*offer(findings["ssh"])[1:], *every, "--yes", "--format=json").report["actions"]
    assert {each["resource"].rpartition("/")[2] for each in actions if each["result"] == "done"} == offered(findings)


def test_it_is_not_offered_where_a_lock_or_a_setting_would_refuse(estate, scan):
    build.opened_firewall(estate)
    estate.template("orphan", managed=False)
    findings = scan()
    assert (findings.keys(), offered(findings)) == ({"ssh", "orphan"}, {"ssh"})
    assert offered(scan(remediation={"max_actions": 0})) == set()
    rule = {"id": findings["ssh"]["id"], "fingerprint": findings["ssh"]["fingerprint"]}
    assert offered(scan(ignore=[rule])) == set()
    lock(estate).rename(estate.folder / ".it's $(my) state.tfstate.lock.info")
    assert offered(scan()) == set()


def test_it_is_not_offered_if_the_command_would_lose_a_rule(estate):
    build.opened_firewall(estate)
    assert estate.scan().findings[0].advice_parts.fix
    assert not estate.scan(ignore=[{"check": "label-drift"}]).findings[0].advice_parts.fix


def test_it_carries_a_check_that_a_flag_turned_on_and_the_quota_project(estate, scan, driftd, monkeypatch):
    path = build.opened_firewall(estate)
    with monkeypatch.context() as patch:
        patch.setenv("DRIFTD_COMPUTE__QUOTA_PROJECT", "billing")
        findings = scan("--enable=firewall-widened", checks={"disable": ["firewall-widened"]})
    command = offer(findings["ssh"])
    assert command[:3] == ["env", "DRIFTD_COMPUTE__QUOTA_PROJECT=billing", "driftd"]
    assert driftd(*command[3:], "--yes").code == 0
    assert estate.world[path]["sourceRanges"] == [build.OFFICE]


def test_it_says_what_it_would_leave(estate, scan):
    estate.world[build.vm(estate)].update(canIpForward=True, deletionProtection=False)
    assert "Fix: driftd can repair all of this but can_ip_forward." in scan()["vm"]["advice"]


def test_a_timed_ignore_takes_the_offer_away(estate, scan, driftd):
    build.opened_firewall(estate)
    finding, ledger = scan("--ledger=ledger.db")["ssh"]["id"], f"--ledger={estate.folder}/ledger.db"
    assert "driftd fix" in driftd("explain", finding, ledger).out
    assert driftd("ignore", finding, "--for=1h", "--note=meant", ledger).code == 0
    assert "driftd fix" not in driftd("explain", finding, ledger).out
