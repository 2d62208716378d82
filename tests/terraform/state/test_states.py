import json

import pytest
from msgspec.structs import replace

from driftd.model.findings import Basis
from driftd.terraform.state import parse
from driftd.terraform.state.statefile import expand
from tests.estate import API, CASES, ZONE, found, read_json, reasons

STATE = CASES / "labels-provider-7/terraform.tfstate"
VM = f"projects/acme/{ZONE}/instances/vm"


def claims(document):
    return parse(json.dumps(document).encode(), "s", Basis.STATE).claims


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize(("path", "basis"), [(STATE, Basis.STATE), (CASES / "broad/plan.json", Basis.PLAN)])
def test_windows_files_read_like_clean_ones(encoding, path, basis):
    saved = path.read_text().replace("\n", "\r\n").encode(encoding)
    assert parse(saved, "s", basis) == parse(path.read_bytes(), "s", basis)


def test_a_shown_state_gives_the_claims_of_the_raw_one():
    def summary(document):
        return {claim.address: replace(claim.resource, attributes=()) for claim in claims(document)}

    raw = summary(read_json(CASES / "broad/terraform.tfstate"))
    assert summary(read_json(CASES / "broad/plan.json")["prior_state"]) == raw
    assert {'module.service["api"].google_compute_instance_template.this', "google_compute_disk.data[1]"} <= set(raw)


def test_version_3_gives_addresses_and_deposed_objects():
    flat = {"attributes": {"self_link": API + VM}}
    resources = {
        "google_compute_instance.vm.1": {"type": "google_compute_instance", "primary": None, "deposed": [flat]},
        "data.google_compute_instance.vm": {"type": "google_compute_instance", "primary": flat},
    }
    got = claims({"version": 3, "modules": [{"path": ["root", "a", "b"], "resources": resources}]})
    assert [(claim.address, claim.role) for claim in got] == [
        ("module.a.module.b.google_compute_instance.vm[1]", "deposed"),
        ("module.a.module.b.data.google_compute_instance.vm", "data"),
    ]


def test_version_4_may_still_hold_flat_attributes():
    flat = {"attributes_flat": {"self_link": API + VM, "labels.%": "1", "labels.a": "1"}}
    [claim] = claims(
        {"version": 4, "resources": [{"type": "google_compute_instance", "name": "n", "instances": [flat]}]}
    )
    assert claim.resource.labels == {"a": "1"}


@pytest.mark.parametrize(
    ("flat", "nested"),
    [
        ({"m.%": "1", "m.a.b": "x"}, {"m": {"a.b": "x"}}),
        ({"m.a": "x"}, {"m": {"a": "x"}}),
        ({"m.#": "1", "m.a": "x"}, {"m": {"a": "x"}}),
        ({"s.#": "2", "s.~99": "b", "s.10": "a"}, {"s": ["a", "b"]}),
        ({"s.#": "0", "s.1": "left over", "m.%": "0", "m.a": "left over"}, {"s": [], "m": {}}),
        ({"b.#": "1", "b.0.c.#": "1", "b.0.c.0": "x"}, {"b": [{"c": ["x"]}]}),
        ({"s.#": "74D93920-ED26-11E3-AC10-0800200C9A66", "a": "1"}, {"a": "1"}),
    ],
)
def test_flat_attributes_expand(flat, nested):
    assert expand(flat) == nested


@pytest.mark.parametrize(
    "identity",
    [
        {"self_link": None, "id": VM},
        {"self_link": "", "id": "vm", "zone": "us-central1-a"},
        {"self_link": None, "zone": f"{API}projects/acme/{ZONE}"},
        {"self_link": API + VM.replace("acme", "1234")},
        {"project": "1234"},
    ],
)
def test_one_identity_however_state_gives_it(estate, identity):
    estate.attributes(estate.vm("vm")).update(identity)
    report = estate.scan()
    assert (found(report), report.gaps, report.projects) == ([], (), ("acme",))
    assert report.coverage.compared == {"google_compute_instance": 1}


def test_an_object_with_no_identity_is_a_gap_and_the_rest_is_compared(estate):
    estate.attributes(estate.vm("nameless")).update(self_link=None, project=None)
    del estate.world[estate.vm("gone")]
    report = estate.scan()
    assert (found(report), reasons(report)) == ([("resource-missing", "gone")], ["state-unreadable"])
    assert "google_compute_instance.nameless" in report.gaps[0].message


def with_labels(labels):
    instance = {"attributes": {"self_link": API + VM, "labels": labels}}
    resource = {"type": "google_compute_instance", "name": "n", "instances": [instance]}
    return json.dumps({"version": 4, "resources": [resource]}).encode()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        pytest.param(b"", "zero bytes", id="zero bytes"),
        pytest.param(b"\xff\xfe\r\x00\n\x00", "is empty", id="blank"),
        pytest.param(STATE.read_bytes()[:5000], "truncated", id="truncated"),
        pytest.param(
            b'{"encrypted_data": "hush", "encryption_version": "v0"}', "encrypted by OpenTofu", id="encrypted"
        ),
        pytest.param(b'{"version": 1}', "version 1", id="v1"),
        pytest.param(b'{"version": 2}', "Terraform 0.11", id="v2"),
        pytest.param(b'{"version": 5, "resources": []}', "Upgrade driftd", id="v5"),
        pytest.param(b'{"format_version": "2.0"}', "Upgrade driftd", id="format 2"),
        pytest.param(b'{"version": 4}', "`resources`", id="no resources"),
        pytest.param(b'{"version": 3, "backend": {"type": "gcs"}}', "backend's settings", id="backend"),
        pytest.param(b'{"hush": 1}', "neither a Terraform state nor a plan", id="other JSON"),
        pytest.param(b'["hush"]', "not a JSON object", id="array"),
        pytest.param(b'{"format_version": "1.0", "valid": true}', "another Terraform command", id="validate"),
        pytest.param((CASES / "broad/plan.json").read_bytes(), "Pass it as --plan", id="plan"),
        pytest.param(b"PK\x03\x04hush", "terraform show -json", id="binary plan"),
        pytest.param(b'{"@level":"info"}\n{"@level":"info"}', "terraform show -json", id="plan log"),
        pytest.param(b'{"version": 4, "x": "hush\xe9"}', "UTF-8", id="latin-1"),
        pytest.param(b'{"version": 4, "x": ' + b"[" * 1_000_000, "nested too deeply", id="deep"),
        pytest.param(with_labels("hush"), "google_compute_instance.n has an attribute of the wrong", id="wrong type"),
    ],
)
def test_a_bad_state_gets_one_message_while_the_others_are_scanned(estate, driftd, data, cause):
    del estate.world[estate.vm("vm")]
    bad = estate.folder / "bad.tfstate"
    bad.write_bytes(data)
    result = driftd(*estate.arguments(estate.save(), bad), "--format=json")
    [gap] = result.report["gaps"]
    assert (result.code, gap["reason"], len(result.report["findings"])) == (2, "state-unreadable", 1)
    assert gap["message"].startswith(str(bad))
    assert cause in gap["message"]
    assert "hush" not in result.out + result.err


def test_a_state_without_compute_resources_says_so_and_needs_no_cloud(estate, driftd):
    estate.resources.append({"type": "aws_vpc", "name": "v", "instances": [{"attributes": {}}]})
    result = driftd(*estate.arguments())
    assert (result.code, estate.sim.requests) == (0, [])
    assert "holds no existing resources" in " ".join(result.out.split())
    assert "1 aws_vpc" in result.out
