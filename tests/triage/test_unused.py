import json

import pytest

from driftd.sim import Fault
from tests.estate import lock
from tests.triage.accepting import drifted_vm

UNUSED = "Matching nothing in this scan: 1 ignore rule (`ignore[0]`)."


@pytest.fixture
def notes(estate, driftd):
    drifted_vm(estate)

    def notes(rules, *flags):
        config = estate.folder / "driftd.yaml"
        config.write_text(json.dumps({"states": [estate.save().name], "ignore": rules}))
        return driftd("scan", "--config", config, "--endpoint", estate.sim.url, "--format=json", *flags).report["notes"]

    return notes


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"id": "0123456789ab"}, [UNUSED]),
        ({"check": "label-*", "field": "labels.other"}, [UNUSED]),
        ({"source": "./terraform.tfstate", "check": "resource-missing"}, [UNUSED]),
        ({"source": "terraform.tfstate", "until": "2020-01-01"}, ["Expired: 1 ignore rule (`ignore[0]`)."]),
        ({"check": "label-*", "field": "labels.env"}, []),
        ({"source": "terraform.tfstate"}, []),
        ({"source": "../elsewhere/terraform.tfstate"}, []),
        ({"check": "plan-*"}, []),
        ({"check": "resource-unmanaged"}, []),
        ({"block": "google_compute_disk.a", "ignore_changes": "all", "until": "2020-01-01"}, []),
    ],
)
def test_a_rule_is_noted_once_if_it_has_expired_or_matches_nothing(notes, rule, expected):
    assert notes([rule]) == expected


def test_a_rule_that_an_earlier_one_shadows_still_matches(notes):
    assert notes([{"check": "*"}, {"check": "label-drift"}]) == []


def test_300_rules_make_one_short_note(notes):
    assert notes([{"id": f"no-{number}"} for number in range(300)]) == [
        "Matching nothing in this scan: 300 ignore rules (`ignore[0]`, `ignore[1]`, `ignore[2]` and 297 more)."
    ]


@pytest.mark.parametrize(
    "narrowing", ["--project=acme", "--shard=0/2", "--shard=1/2", "--disable=label-drift", "state"]
)
def test_a_narrowed_scan_calls_no_rule_unused(estate, notes, narrowing):
    flag = f"--state={estate.save('one.tfstate')}" if narrowing == "state" else narrowing
    assert not any("ignore" in note for note in notes([{"id": "0123456789ab"}], flag))


def test_a_scan_of_one_project_judges_the_rules_for_it(notes):
    assert notes([{"resource": "projects/acme/*/gone"}, {"resource": "projects/far/*"}], "--project=acme") == [UNUSED]


@pytest.mark.parametrize("trouble", ["denied", "locked"])
def test_a_scan_with_a_gap_calls_no_rule_unused(estate, notes, trouble):
    lock(estate) if trouble == "locked" else estate.sim.faults.append(Fault("permission-denied"))
    assert notes([{"id": "0123456789ab"}]) == []


@pytest.mark.parametrize("place", [0, 1])
def test_the_note_does_not_depend_on_the_order_of_the_rules(estate, notes, place):
    rules = [{"source": "terraform.tfstate"}]
    rules.insert(place, {"source": "terraform.tfstate", "until": "2020-01-01"})
    assert notes(rules) == [f"Expired: 1 ignore rule (`ignore[{place}]`)."]
    rules = [{"source": "terraform.tfstate", "id": "0123456789ab"}]
    rules.insert(place, {"source": "*/terraform.tfstate", "id": "0123456789ab"})
    assert notes(rules) == ["Matching nothing in this scan: 2 ignore rules (`ignore[0]` and `ignore[1]`)."]
