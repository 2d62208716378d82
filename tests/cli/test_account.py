"""Whatever stops a command or its output, it says what it wrote, and its exit code stays true."""

import json
import os
import signal
import subprocess
import sys

import pytest

from driftd.ledger import journal

APPLY = ["--apply", "--yes", "--action=restore-labels", "--format=json"]


def fix(shop):
    for name in "abc":
        shop.world[shop.estate.vm(name, env="prod")]["labels"] = {}
    return ["fix", *shop.estate.arguments()[1:], "--ledger", shop.timeline.ledger, *APPLY]


def start(*arguments, **streams):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | streams
    return subprocess.Popen([sys.executable, "-m", "driftd", *map(str, arguments)], **options)


def run(*arguments, **streams):
    with start(*arguments, **streams) as process:
        out, err = process.communicate()
    return process.returncode, out, err


@pytest.fixture
def broken_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_part_way_still_gives_a_report(shop, number):
    shop.sim.on_request = lambda _, path: path.endswith("/b/setLabels") and process.send_signal(number)
    with start(*fix(shop), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        actions = json.loads(process.communicate()[0])["actions"]
    assert (process.returncode, [a["result"] for a in actions]) == (128 + number, ["done", "failed", "planned"])
    assert "may have been made" in actions[1]["message"]


def test_a_ledger_that_fills_up_part_way_still_gives_a_report(shop, driftd, monkeypatch):
    def save(connection, *arguments, real=journal.save):
        if len(shop.writes) == 2:
            connection.execute("PRAGMA max_page_count = 1")
            connection.execute("CREATE TABLE filler AS SELECT zeroblob(1000000)")
        real(connection, *arguments)

    monkeypatch.setattr(journal, "save", save)
    result = driftd(*fix(shop))
    assert (result.code, "disk is full" in result.err) == (2, True)
    assert [action["result"] for action in result.report["actions"]] == ["done", "done", "planned"]


def test_writes_go_to_stderr_if_the_report_cannot_be_written(shop, driftd):
    result = driftd(*fix(shop), "--output=/dev/full")
    assert (result.code, [entry.id in result.err for entry in shop.journal()]) == (2, [True] * 3)


def test_an_undo_that_nobody_reads_exits_0(shop, broken_pipe):
    shop.drift("restore-labels")
    code, _, err = run("undo", shop.fix().actions[0].id, "--yes", "--ledger", shop.timeline.ledger, stdout=broken_pipe)
    assert (code, len(shop.writes), ": done." in err) == (0, 2, True)


def test_a_closed_stdout_is_a_clear_error_unless_the_report_goes_to_a_file(estate):
    code, _, err = run(*estate.arguments(), preexec_fn=lambda: os.close(1))
    assert (code, err.startswith("driftd: The report could not be written to stdout")) == (2, True)
    assert run(*estate.arguments(), "--output", estate.folder / "out", preexec_fn=lambda: os.close(1))[0] == 0


@pytest.mark.parametrize("is_closed", [False, True])
def test_a_broken_stderr_does_not_lose_the_report(estate, broken_pipe, is_closed):
    streams = {"preexec_fn": lambda: os.close(2)} if is_closed else {"stderr": broken_pipe}
    code, out, _ = run(*estate.arguments("missing"), "--format=prometheus", **streams)
    assert (code, 'reason="state-unreadable"' in out) == (2, True)


def test_an_output_that_would_be_refused_is_refused_before_any_write(shop, driftd):
    arguments = fix(shop)
    state = shop.estate.save("state.json")
    result = driftd(*arguments, "--state", state, "--output", state)
    assert (result.code, "another file" in result.err, shop.writes) == (2, True, [])


def test_help_that_cannot_be_written_is_no_bug():
    code, _, err = run("--help", preexec_fn=lambda: os.close(1))
    assert (code, "help could not be written" in err) == (2, True)
