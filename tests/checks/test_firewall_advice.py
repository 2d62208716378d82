"""The provider can keep a lone range in a firewall's sources, so an apply is no cure for it."""

import pytest

from tests.terraform.state.test_plans import entry, scan_plan, write_plan

OFFICE, VPN, ANY = "203.0.113.0/24", "198.51.100.0/24", "0.0.0.0/0"
EMPTY = {"source_ranges": [], "source_tags": [], "destination_ranges": [], "direction": "INGRESS", "priority": 1000}


def firewall(estate, declared, live, **instance):
    path = estate.live("global", "firewalls", "ssh", allowed=[{"IPProtocol": "tcp"}], **{"priority": 1000} | live)
    return estate.declare("firewall", path, instance=instance, allow=[{"protocol": "tcp"}], **EMPTY | declared)


def steps(finding):
    return [" ".join(command[6:]) if command[0] == "gcloud" else command[1] for command in finding.commands]


@pytest.mark.parametrize(
    ("declared", "live", "expected"),
    [
        ({"source_ranges": [OFFICE]}, {"sourceRanges": [ANY]}, [f"--source-ranges={OFFICE}"]),
        ({"source_ranges": [OFFICE]}, {"sourceRanges": [ANY], "priority": 1}, [f"--source-ranges={OFFICE}", "apply"]),
        ({"source_tags": ["a"]}, {"sourceRanges": [ANY], "sourceTags": ["a"]}, ["--source-ranges="]),
        ({"source_tags": ["a"]}, {"sourceRanges": [VPN], "sourceTags": ["a"]}, ["--source-ranges="]),
        ({"source_tags": ["a"]}, {"sourceRanges": [ANY]}, ["--source-ranges= --source-tags=a", "apply"]),
        (
            {"direction": "EGRESS", "destination_ranges": [OFFICE, VPN]},
            {"direction": "EGRESS", "destinationRanges": [ANY, VPN]},
            [f"--destination-ranges={VPN},{OFFICE}"],
        ),
        ({"source_ranges": [OFFICE]}, {"sourceRanges": [VPN]}, ["apply"]),
        ({"source_ranges": [OFFICE, VPN]}, {"sourceRanges": [ANY]}, ["apply"]),
        ({"source_ranges": [OFFICE, VPN]}, {"sourceRanges": [ANY, VPN]}, ["apply"]),
        ({"source_ranges": [OFFICE]}, {"sourceRanges": [ANY, OFFICE]}, ["apply"]),
    ],
)
def test_gcloud_puts_back_the_ranges_that_an_apply_would_not(estate, declared, live, expected):
    firewall(estate, declared, live)
    [finding] = estate.scan().findings
    assert steps(finding) == expected


def test_a_sensitive_range_gets_neither_a_command_nor_an_apply(estate):
    marks = [[{"type": "get_attr", "value": "source_ranges"}]]
    firewall(estate, {"source_ranges": [OFFICE]}, {"sourceRanges": [ANY]}, sensitive_attributes=marks)
    [finding] = estate.scan().findings
    assert (finding.commands, "do not apply first" in finding.advice) == ((), True)


def test_the_command_is_still_right_once_a_refresh_has_absorbed_the_change(estate, timeline):
    path = firewall(estate, {"source_ranges": [OFFICE]}, {"sourceRanges": [ANY]})
    timeline.scan()
    estate.attributes(path)["source_ranges"] = [ANY]
    [finding] = timeline.scan(estate.save(serial=2)).findings
    assert (finding.status, steps(finding)) == ("absorbed", [f"--source-ranges={OFFICE}", "ack"])


def opened(estate, stored, planned, live=ANY):
    """Return the parts of a plan whose refresh found the rule with one other range."""
    firewall(estate, {"source_ranges": stored, "source_tags": ["a"]}, {"sourceRanges": [live], "sourceTags": ["a"]})
    resource = estate.resources[-1]
    found = resource["instances"][0]["attributes"] | {"source_ranges": [live]}
    change = entry(resource, ["update"], before=found, after=found | {"source_ranges": planned})
    return [change], [resource | {"instances": [{"attributes": found}]}], [entry(resource, ["update"], after=found)]


@pytest.mark.parametrize(
    ("stored", "live", "planned", "is_undone"),
    [
        ([OFFICE], ANY, [ANY, OFFICE], False),
        ([], VPN, [], False),
        ([OFFICE, VPN], ANY, [OFFICE, VPN], True),
        ([OFFICE], VPN, [OFFICE], True),
    ],
)
def test_check_plan_says_that_the_apply_undoes_it_only_if_it_does(estate, driftd, stored, live, planned, is_undone):
    changes, prior, drift = opened(estate, stored, planned, live)
    plan = write_plan(estate, changes, prior, resource_drift=drift)
    report = driftd("check-plan", plan, "--offline", "--format=json").report
    assert [finding["check"] for finding in report["findings"]] == ["plan-reverts-drift"] * is_undone
    assert any("The apply leaves" in note for note in report["notes"]) != is_undone


@pytest.mark.parametrize(
    ("stored", "planned", "checks"),
    [([OFFICE], [ANY, OFFICE], ["firewall-widened"]), ([], [ANY], ["firewall-widened"]), ([OFFICE], [ANY], [])],
)
def test_a_scan_of_a_plan_does_not_take_the_kept_range_for_declared(estate, stored, planned, checks):
    changes, prior, drift = opened(estate, stored, planned)
    assert [f.check for f in scan_plan(estate, changes, prior, resource_drift=drift).findings] == checks
