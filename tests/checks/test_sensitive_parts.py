"""A part's secret shows neither in its path nor in the HCL for its parent."""

import json

import pytest

from driftd.report import Format
from tests.catalog.test_parts import VIEWER, declare
from tests.checks.test_secrets import EDGE, SECRET, STATE, mark, sim  # noqa: F401
from tests.estate import REGION, read_json, scan


def grant(estate, name):
    subnet = estate.live(REGION, "subnetworks", "shared")
    declare(estate, "subnetwork_iam_member", name[0], subnetwork=subnet, role=VIEWER, member=f"user:{name}@x.io")
    mark(estate, "member")
    return f"{subnet}/iamPolicy"


def endpoint(estate, name):
    group = estate.live("global", "networkEndpointGroups", "origins")
    attributes = {"project": "acme", "global_network_endpoint_group": group, "fqdn": f"{name}.x.io", "port": 443}
    declare(estate, "global_network_endpoint", name[0], **attributes)
    mark(estate, "fqdn")


@pytest.mark.parametrize("part", [grant, endpoint])
def test_a_sensitive_key_is_in_no_output(estate, driftd, part):
    part(estate, "Hushed")
    part(estate, "quiet")
    baseline, ledger = estate.folder / "baseline.json", f"--ledger={estate.folder / 'ledger.db'}"
    assert len({finding.id for finding in estate.scan().findings}) == 2

    runs = [driftd(*estate.arguments(), ledger, f"--format={f}") for f in Format]
    assert {run.code for run in runs} == {1}, runs
    driftd(*estate.arguments(), f"--write-baseline={baseline}")
    text = f"{runs}{baseline.read_text()}".lower()
    assert "hushed" not in text
    assert "quiet" not in text
    assert driftd(*estate.arguments(), f"--baseline={baseline}").code == 0


def test_a_missing_sensitive_grant_is_followed_until_it_is_back(estate, timeline):
    estate.template("other")
    policy = grant(estate, "hushed")
    assert timeline.statuses() == [("resource-missing", "open")]

    estate.resources.pop()
    refreshed = estate.save(serial=2)
    assert timeline.statuses(refreshed) == [("resource-missing", "absorbed")]

    estate.world[policy] = {"bindings": [{"role": VIEWER, "members": ["user:hushed@x.io"]}]}
    assert timeline.statuses(refreshed) == []


def test_hcl_holds_no_copy_of_a_part_whose_state_is_not_given(sim, tmp_path):  # noqa: F811
    state = read_json(STATE)
    state["resources"] = [each for each in state["resources"] if each["type"] != "google_compute_security_policy_rule"]
    (tmp_path / "state.json").write_text(json.dumps(state))
    sim.world[EDGE]["rules"][1]["action"] = "deny(404)"
    [finding] = scan(sim.url, [tmp_path / "state.json"]).findings
    assert SECRET not in (finding.snippet or "")
