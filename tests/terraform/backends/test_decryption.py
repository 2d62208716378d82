import hashlib
import json
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from driftd import Config
from driftd.engine.pipeline import Scanner
from driftd.engine.scope import ScanScope
from driftd.report import Format
from tests.estate import found, read_json
from tests.terraform.backends.encrypting import (
    KEY_NAME,
    PASSPHRASE,
    derived,
    encoded,
    encrypt,
    pbkdf2,
    problem,
    with_passphrase,
)

DRIFT = [("label-drift", "vm")]


@pytest.fixture
def state(estate, monkeypatch):
    monkeypatch.setenv("TOFU_PASSPHRASE", PASSPHRASE)
    estate.world[estate.vm("vm", env="prod")]["labels"] = {"env": "dev"}
    return estate.save()


@pytest.fixture
def derivations(monkeypatch):
    calls, derive = [], hashlib.pbkdf2_hmac
    monkeypatch.setattr(hashlib, "pbkdf2_hmac", lambda *arguments: calls.append(arguments) or derive(*arguments))
    return calls


def source(path, **settings):
    return {"source": str(path), "encryption": {"passphrase_from_env": "TOFU_PASSPHRASE"} | settings}


@pytest.mark.parametrize(
    "how",
    [{}, {"name": "alias"}, {"hash_function": "sha256"}, {"key_length": 16}, {"key_length": 24}, {"aad": b"\0\xff"}],
    ids=str,
)
def test_an_encrypted_state_gives_the_plain_ones_findings(estate, state, how):
    report = estate.scan(source(with_passphrase(state, **how), aad=list(how.get("aad", b""))))
    assert (found(report), report.gaps) == (DRIFT, ())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_envelope_reads_in_the_encodings_that_a_state_does(estate, state, encoding):
    state.write_text(with_passphrase(state).read_text(), encoding=encoding)
    assert found(estate.scan(source(state))) == DRIFT


def test_a_plain_state_needs_no_passphrase(estate, state, monkeypatch):
    monkeypatch.delenv("TOFU_PASSPHRASE")
    assert found(estate.scan(source(state))) == DRIFT


def test_only_a_decrypted_state_counts_as_opentofus(estate, state):
    config = Config(states=[source(state)], compute={"endpoint": estate.sim.url})
    with closing(Scanner(config, None)) as scanner:

        def is_opentofu():
            scanner.run(ScanScope.of(config), now=datetime.now(UTC))
            return scanner.inputs[0].state.is_opentofu

        assert not is_opentofu()
        with_passphrase(state)
        assert is_opentofu()


def test_providers_that_did_not_give_the_key_are_passed_over(estate, state):
    right = pbkdf2()
    others = {"key_provider.aws_kms.a": {}, "kms": {"ciphertext": "eA=="}, "long": pbkdf2(key_length=64), "b": pbkdf2()}
    assert found(estate.scan(source(encrypt(state, derived(right), others | {"right": right})))) == DRIFT
    assert "cannot be decrypted with the passphrase" in problem(estate.scan(source(state, aad=[1])))


def test_a_line_break_after_the_passphrase_may_or_may_not_be_part_of_it(estate, state, monkeypatch):
    monkeypatch.setenv("TOFU_PASSPHRASE", f"{PASSPHRASE}\n")
    assert found(estate.scan(source(with_passphrase(state)))) == DRIFT
    recipe = pbkdf2()
    encrypt(estate.save(), derived(recipe, f"{PASSPHRASE}\n"), {"main": recipe})
    assert found(estate.scan(source(state))) == DRIFT


def test_a_key_is_derived_once_for_each_salt_and_passphrase(estate, state, derivations, monkeypatch):
    with_passphrase(state)
    derivations.clear()
    assert [found(estate.scan(source(state))) for _ in range(2)] == [DRIFT, DRIFT]
    assert len(derivations) == 1
    monkeypatch.setenv("TOFU_PASSPHRASE", "not hunter2")
    for _ in range(2):
        assert "cannot be decrypted with the passphrase in TOFU_PASSPHRASE" in problem(estate.scan(source(state)))
    assert len(derivations) == 2


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"passphrase_from_env": "OTHER_PASSPHRASE"}, "OTHER_PASSPHRASE is unset or empty"),
        ({"passphrase_from_env": "hunter2hunter2hunter2"}, "passphrase_from_env names is unset"),
        ({"aad": [1]}, "encryption.aad"),
        (
            {"passphrase_from_env": None, "kms_key": KEY_NAME, "kms_endpoint": "http://127.0.0.1:9"},
            "Name its variable in encryption.passphrase_from_env",
        ),
    ],
)
def test_wrong_settings_are_a_gap_that_names_the_setting(estate, state, settings, words):
    assert words in problem(estate.scan(source(with_passphrase(state), **settings)))


def test_without_settings_the_gap_says_what_to_add(estate, state):
    assert "`encryption` with `passphrase_from_env` or `kms_key`" in problem(estate.scan(with_passphrase(state)))
    assert "`tofu show -json FILE`" in estate.scan(estate.save("plain.tfstate"), plans=[state]).gaps[0].message


def meta(*providers):
    return {"meta": {f"hunter2-{number}": encoded(fields) for number, fields in enumerate(providers)}}


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (meta(pbkdf2(iterations=10**12)), "more PBKDF2 iterations than the 10,000,000"),
        (meta(pbkdf2(iterations=10**30)), "more PBKDF2 iterations"),
        (meta(*[pbkdf2(iterations=6_000_000)] * 2), "more PBKDF2 iterations"),
        (meta(*[pbkdf2()] * 9), "names 9 key providers"),
        (meta(pbkdf2(key_length=10**9)), "key length"),
        (meta(pbkdf2(key_length=0)), "key length"),
        (meta(pbkdf2(hash_function="hunter2")), "other than sha256 and sha512"),
        (meta({"ciphertext_blob": "eA=="}), "unknown key provider"),
        (meta({"ciphertext": encoded(b"vault:v1:x")}), "`openbao`"),
        (meta({"ciphertext": "eA=="}), "Name that in encryption.kms_key"),
        ({"meta": {"key_provider.aws_kms.hunter2": encoded({})}}, "`aws_kms`"),
        ({"meta": None}, "unknown key provider or method"),
        ({"encryption_version": "hunter2"}, "other than v0"),
        *(
            (edit, "envelope is damaged")
            for edit in [
                meta(pbkdf2(iterations=0)),
                meta(pbkdf2(iterations="hunter2")),
                meta(pbkdf2(salt=encoded(bytes(10_000)))),
                meta({"salt": "eA=="}),
                meta(b"hunter2"),
                meta(b'{"salt":' + b"[" * 5000),
                {"meta": {"main": pbkdf2()}},
                {"meta": ["hunter2"]},
                {"encryption_version": None},
                {"encrypted_data": "hunter2!"},
                {"encrypted_data": encoded(bytes(27))},
            ]
        ),
    ],
)
def test_an_envelope_that_cannot_be_used_is_refused_before_any_key_is_derived(estate, state, derivations, edit, words):
    state.write_text(json.dumps(read_json(with_passphrase(state)) | edit))
    derivations.clear()
    assert words in problem(estate.scan(source(state)))
    assert derivations == []


def test_damaged_data_is_a_gap(estate, state):
    whole = with_passphrase(state).read_text()
    state.write_text(json.dumps(json.loads(whole) | {"encrypted_data": encoded(bytes(100))}))
    assert "the state is damaged" in problem(estate.scan(source(state)))
    state.write_text(whole[:-50])
    assert "is not valid JSON" in problem(estate.scan(source(state)))
    state.write_text("hunter2")
    assert "is not a JSON object" in problem(estate.scan(source(with_passphrase(state))))


@pytest.mark.parametrize("form", list(Format))
def test_no_output_or_log_holds_the_passphrase(estate, state, driftd, form):
    wrong = with_passphrase(estate.save("other.tfstate"), aad=b"x")
    config = estate.folder / "config.yaml"
    config.write_text(json.dumps({"states": [source(with_passphrase(state)), source(wrong)]}))
    run = driftd("scan", "--config", config, "--endpoint", estate.sim.url, "--format", form, "--log-level", "debug")
    assert (run.code, "label-drift" in run.out, "state read" in run.err) == (2, True, True)
    assert "hunter2" not in run.out + run.err


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "give passphrase_from_env or kms_key"),
        ({"passphrase_from_env": PASSPHRASE}, "the name of the variable"),
        ({"passphrase": PASSPHRASE}, "Extra inputs"),
        ({"kms_key": f"{KEY_NAME}/cryptoKeyVersions/1"}, "with no version"),
        ({"kms_key": f"{KEY_NAME}?hunter2"}, "projects/PROJECT"),
        ({"kms_key": KEY_NAME, "kms_endpoint": "http://me:hunter2@127.0.0.1"}, "no user or query"),
        ({"passphrase_from_env": "X", "kms_endpoint": "http://127.0.0.1"}, "need kms_key"),
        ({"kms_key": KEY_NAME, "kms_aad": "hunter2"}, "in base64"),
        ({"passphrase_from_env": "X", "aad": [256]}, "255"),
    ],
)
def test_bad_settings_are_refused_without_being_repeated(settings, words):
    with pytest.raises(ValidationError, match=words) as raised:
        Config(states=[{"source": "x", "encryption": settings}])
    assert "hunter2" not in str(raised.value)


def test_a_plain_state_does_not_load_the_cipher(estate):
    command = [sys.executable, "-X", "importtime", "-m", "driftd", *estate.arguments()]
    imports = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert "driftd.terraform.backends.decryption" in imports
    assert "cryptography" not in imports
