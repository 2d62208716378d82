import json
import os
import pty
import subprocess
import sys

import pytest

import driftd as package
from driftd.checks import CHECKS

DRIFTD = [sys.executable, "-m", "driftd"]


def test_the_demo_shows_the_headline_findings_and_exits_0(driftd, monkeypatch):
    monkeypatch.setenv("DRIFTD_PROJECTS", '["unrelated"]')
    result = driftd("demo")
    assert result.code == 0
    assert "simulated" in result.out
    assert "\n5 findings: 3 critical, 2 warning.\nCompared" in result.out
    assert "\nBefore the repairs: 5 findings: 3 critical, 2 warning.\nRepairs: 1 done." in result.out
    checks = [finding["check"] for finding in driftd("demo", "--format=json").report["findings"]]
    assert checks[:2] == ["firewall-widened", "grant-unmanaged"]
    assert checks[2:] == ["target-pool-still-attached", "label-drift", "template-orphaned"]


@pytest.mark.parametrize(("level", "code"), [("info", 1), ("warning", 1), ("critical", 0), ("never", 0)])
def test_fail_on_sets_the_threshold_but_never_excuses_a_gap(estate, driftd, level, code):
    estate.world[estate.vm("vm", env="prod")]["labels"] = {}
    assert driftd(*estate.arguments(), "--fail-on", level).code == code
    assert driftd(*estate.arguments(estate.save(), "missing"), "--fail-on", level).code == 2


def test_output_replaces_the_file_whole_and_gaps_are_logged_as_json(estate, driftd):
    target = estate.folder / "out" / "report.json"
    target.parent.mkdir()
    target.write_text("old")
    with target.open() as reader:
        result = driftd(*estate.arguments("missing"), "--format=json", "--output", target)
        assert reader.read() == "old"
    assert (result.out, list(target.parent.iterdir())) == ("", [target])
    assert json.loads(target.read_text())["complete"] is False
    assert json.loads(result.err)["reason"] == "state-unreadable"


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--output=missing/report", "could not be written"),
        ("--config=missing.yaml", "missing.yaml cannot be read"),
        ("--timeout=soon", "such as 90s"),
        ("--disable=lable-*", "matches no check"),
        ("--project=stranger", "No state mentions project stranger"),
        ("--plan=", "--plan"),
        ("--format=xml", "xml"),
    ],
)
def test_a_wrong_flag_exits_2_with_a_message(estate, driftd, flag, message):
    result = driftd(*estate.arguments(), flag)
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert "Traceback" not in result.err


def test_credentials_in_a_source_url_are_not_shown(estate, driftd):
    result = driftd(*estate.arguments("ftp://user:hush@127.0.0.1/state?token=hush"), "--log-level=debug")
    assert result.code == 2
    assert "hush" not in result.out + result.err


def test_explain_covers_every_check_and_suggests_the_nearest(driftd):
    overview = driftd("explain").out
    for name in CHECKS:
        assert name in overview
        assert "Usual causes" in driftd("explain", name).out
    result = driftd("explain", "label-drif")
    assert (result.code, "`label-drift`" in result.err) == (2, True)


def test_version(driftd):
    assert driftd("--version").out == f"driftd {package.__version__}\n"


def test_the_shell_completes_check_names():
    variables = {"_DRIFTD_COMPLETE": "complete_bash", "COMP_WORDS": "driftd explain label-", "COMP_CWORD": "2"}
    assert subprocess.check_output(DRIFTD, env=os.environ | variables, text=True).split() == [
        "label-drift",
        "label-unmanaged",
    ]


@pytest.mark.parametrize("arguments", [["--help"], ["explain"], ["scan", "--state=missing"]])
def test_commands_that_need_no_cloud_do_not_import_the_client(arguments):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *DRIFTD[1:], *arguments], capture_output=True, check=False
    )
    assert b"driftd.cli" in result.stderr
    assert b"google.cloud" not in result.stderr


def test_a_terminal_shows_progress(estate):
    leader, follower = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run([*DRIFTD, *estate.arguments()], stderr=follower, stdout=subprocess.PIPE, env=environment, check=True)
    assert b"Reading states" in os.read(leader, 65536)
    os.close(leader)
    os.close(follower)


def test_every_public_name_resolves():
    assert all(getattr(package, name) for name in package.__all__)


def test_the_report_never_overwrites_a_state(estate, driftd):
    state = estate.save("state.json")
    before = state.read_bytes()
    assert driftd(*estate.arguments(state), "--output", state).code == 2
    assert state.read_bytes() == before


def test_a_state_pasted_as_its_own_path_is_not_printed(estate, driftd):
    result = driftd(*estate.arguments('{"version": 4, "secret": "hush"}'))
    assert (result.code, "hush" in result.out + result.err) == (2, False)


def test_a_glob_that_the_shell_expanded_works(estate, driftd):
    result = driftd(*estate.arguments(), estate.save("b.tfstate", lineage="b"), "--format=json")
    assert len(result.report["states"]) == 2


def test_the_report_names_disabled_checks(estate, driftd):
    assert "label-drift and label-unmanaged" in " ".join(driftd(*estate.arguments(), "--disable=label-*").out.split())
