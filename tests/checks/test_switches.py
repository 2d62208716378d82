"""Metadata stays masked, but for the plain values of Google's own switches."""

import json

import pytest

from driftd.model.changes import SENSITIVE
from driftd.model.findings import Status
from driftd.report import Format, render
from tests.checks.test_attributes import changes, plant

FIELD = "metadata.enable-oslogin"


def items(key, value):
    return {"items": [{"key": key, "value": value}] if value else []}


def switched(estate, declared="TRUE", live="FALSE", key="enable-oslogin"):
    return plant(estate, "instance", {"metadata": {key: declared} if declared else {}}, {"metadata": items(key, live)})


def as_an_earlier_version(monkeypatch):
    monkeypatch.setattr("driftd.compare.masking.revealed", lambda _, change: change)


@pytest.mark.parametrize(
    ("key", "values", "shown"),
    [
        ("enable-oslogin", ("TRUE", "FALSE"), ("TRUE", "FALSE")),
        ("serial-port-enable", (None, "1"), (None, "1")),
        ("block-project-ssh-keys", ("true", None), ("true", None)),
        ("VmDnsSetting", ("ZonalOnly", "GlobalDefault"), ("ZonalOnly", "GlobalDefault")),
        ("enable-oslogin", ("TRUE", "hush"), ("TRUE", SENSITIVE)),
        ("enable-oslogin", ("TRUE hush", "no"), (SENSITIVE, "no")),
        ("pin", ("1", "0"), (SENSITIVE, SENSITIVE)),
    ],
)
def test_only_a_switchs_own_values_are_shown(estate, key, values, shown):
    switched(estate, *values, key)
    report = estate.scan()
    assert changes(report) == [(f"metadata.{key}", *shown)]
    assert "hush" not in "".join(render(report, form) for form in (Format.TABLE, Format.JSON))


@pytest.mark.parametrize(
    ("kind", "attributes", "field"),
    [
        ("project_metadata", {"metadata": {"enable-oslogin": "TRUE"}}, FIELD),
        ("project_metadata_item", {"key": "enable-oslogin", "value": "TRUE"}, "value"),
    ],
)
def test_a_projects_switches_are_shown_too(estate, kind, attributes, field):
    estate.world["projects/acme"] = {"name": "acme", "commonInstanceMetadata": items("enable-oslogin", "FALSE")}
    instance = {"attributes": {"project": "acme", **attributes}}
    estate.resources.append({"type": f"google_compute_{kind}", "name": "this", "instances": [instance]})
    assert changes(estate.scan()) == [(field, "TRUE", "FALSE")]


def test_what_state_marks_as_sensitive_stays_masked(estate):
    switched(estate)
    estate.resources[0]["instances"][0]["sensitive_attributes"] = [[{"type": "get_attr", "value": "metadata"}]]
    assert changes(estate.scan()) == [(FIELD, SENSITIVE, SENSITIVE)]


def test_a_baseline_pins_the_values(estate, driftd):
    vm, path = switched(estate), estate.folder / "baseline.json"
    driftd(*estate.arguments(), "--write-baseline", path)
    [change] = json.loads(path.read_text())["findings"][0]["changes"]
    assert (change["field"], change["expected"], change["actual"]) == (FIELD, "TRUE", "FALSE")
    assert estate.scan(baseline=path).exit_code() == 0
    estate.world[vm]["metadata"] = items("enable-oslogin", "yes")
    assert estate.scan(baseline=path).exit_code() == 1


def test_a_ledger_that_masked_the_values_keeps_its_finding_and_its_ignore(estate, driftd, monkeypatch):
    vm, ledger = switched(estate), estate.folder / "ledger.db"
    with monkeypatch.context() as patch:
        as_an_earlier_version(patch)
        (old,) = estate.scan(ledger=ledger).findings
        driftd("ignore", old.id, "--for=1h", "--ledger", ledger)
    (new,) = estate.scan(ledger=ledger).findings
    assert (old.changes[0].actual, new.changes[0].actual) == (SENSITIVE, "FALSE")
    assert (new.id, new.first_seen, new.status) == (old.id, old.first_seen, Status.IGNORED)
    estate.world[vm]["metadata"] = items("enable-oslogin", "yes")
    assert estate.scan(ledger=ledger).findings[0].status is Status.OPEN


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_a_refresh_absorbs_a_switch(estate, timeline, monkeypatch, is_upgraded):
    vm = switched(estate)
    with monkeypatch.context() as patch:
        if is_upgraded:
            as_an_earlier_version(patch)
        timeline.scan()
    estate.attributes(vm)["metadata"] = {"enable-oslogin": "FALSE"}
    assert timeline.statuses() == [("attribute-drift", Status.ABSORBED)]
    estate.world[vm]["metadata"] = items("enable-oslogin", "TRUE")
    assert timeline.statuses() == []
