"""A key that an unset variable leaves blank must not widen its rule."""

import json

import pytest

from driftd import Config, load_config
from driftd.sim import Fault
from driftd.triage import rules
from tests.estate import stuck_pool

BLANKS = ["", "null", "''", "' \t'"]


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "driftd.yaml").write_text(text)
        return load_config(tmp_path / "driftd.yaml")

    return load


def notes(config):
    return list(rules.notes(config.ignore, config.accept_gaps))


@pytest.mark.parametrize("blank", BLANKS)
def test_an_ignore_rule_with_a_blank_key_matches_nothing(estate, load, blank):
    stuck_pool(estate)
    keys = ["id", "resource", "address", "source", "field"]
    written = [*(f"{{check: target-pool-*, {key}: {blank}}}" for key in keys), f"{{check: {blank}}}"]
    config = load(f"ignore: [{', '.join(written)}]")
    assert estate.scan(ignore=config.ignore).exit_code() == 1
    assert [note.split("`")[1::2] for note in notes(config)] == [
        [f"ignore[{number}]", key] for number, key in enumerate([*keys, "check"])
    ]


@pytest.mark.parametrize("blank", BLANKS)
def test_a_gap_rule_with_a_blank_key_matches_nothing(estate, load, blank):
    estate.vm("vm")
    estate.sim.faults.append(Fault("permission-denied"))
    config = load(f"accept_gaps: [{{reason: permission-denied, project: {blank}}}, {{reason: {blank}}}]")
    assert estate.scan(accept_gaps=config.accept_gaps).exit_code() == 2
    assert notes(config)[1] == "The rule `accept_gaps[1]` matches nothing, as it leaves `reason` blank."


def test_a_null_is_blank_in_a_variable_and_in_python_too(monkeypatch):
    written = [{"check": "*", "resource": None}]
    monkeypatch.setenv("DRIFTD_IGNORE", json.dumps(written))
    assert len(notes(load_config())) == len(notes(Config(ignore=written))) == 1


def test_each_rule_is_noted_once_under_its_place_in_the_file(load):
    [note] = notes(load("ignore: [{id: a}, {id: a}, {source: a.tfstate, id: }]"))
    assert "ignore[2]" in note


def test_a_blank_note_or_date_leaves_the_rule_in_force(estate, load):
    stuck_pool(estate)
    config = load("ignore: [{check: target-pool-*, note: , until: }]")
    assert (estate.scan(ignore=config.ignore).exit_code(), notes(config)) == (0, [])


def test_dumped_settings_read_back_the_same(estate, load):
    stuck_pool(estate)
    config = load("ignore: [{check: target-pool-*}, {check: '*', id: }]\naccept_gaps: [{project: a}]")
    again = Config(**config.model_dump())
    assert (again, estate.scan(ignore=again.ignore).exit_code(), len(notes(again))) == (config, 0, 1)
    assert load(config.model_dump_json(include={"ignore", "accept_gaps"})) == config


def test_a_scan_notes_the_rule(estate):
    stuck_pool(estate)
    report = estate.scan(ignore=[{"check": "target-pool-*", "resource": None}])
    assert (report.exit_code(), ["`resource`" in note for note in report.notes]) == (1, [True])


def test_a_file_that_writes_every_key_from_variables_accepts_no_gap(estate, load):
    config = load("accept_gaps: [{reason: state-unreadable, source: , project: , collection: , note: , until: }]")
    assert estate.scan("missing", accept_gaps=config.accept_gaps).exit_code() == 2
