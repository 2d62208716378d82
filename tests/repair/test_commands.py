import os
import pty
import subprocess
import sys

import jsonschema
import pytest
import requests

from driftd.daemon.lifecycle import running
from driftd.report import Format
from driftd.sim import Fault
from tests.engine.test_cases import SCHEMA
from tests.repair.repair_driver import ACTIONS
from tests.running import metric, next_scan, wait_for

APPLY = ["--apply", "--yes", "--format=json"]
DELETE = ["--action=delete-template", "--match=orph*", "--complete-project=acme"]


def fix(shop, *more):
    return ["fix", *shop.estate.arguments()[1:], *more]


def test_without_apply_it_shows_before_and_after_and_exits_1(shop, driftd):
    for action in ("detach-pool", "restore-labels", "delete-template"):
        shop.drift(action)
    result = driftd(*fix(shop))
    words = " ".join(result.out.split())
    assert (result.code, shop.writes) == (1, [])
    assert "field labels.env before dev after prod" in words
    assert "field instances of lb removes web-0 and web-1" in words
    assert "guard template" in words
    assert "Repairs: 2 planned and 1 refused. Nothing was written." in words
    assert max(map(len, result.out.splitlines())) <= 80


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--apply", "--yes"], "needs --action or --finding"),
        (["--apply", "--action=restore-labels"], "add --yes"),
        (["--apply", "--yes", "--finding=0123456789ab"], "no finding 0123456789ab"),
    ],
)
def test_apply_needs_a_selection_and_consent(shop, driftd, flags, message):
    shop.drift("restore-labels")
    result = driftd(*fix(shop, *flags))
    assert (result.code, shop.writes, message in result.err) == (2, [], True)


@pytest.mark.parametrize(("answer", "code", "writes"), [(b"y\n", 0, 1), (b"\n", 1, 0)])
def test_a_terminal_is_asked_first(shop, answer, code, writes):
    shop.drift("restore-labels")
    leader, follower = pty.openpty()
    os.write(leader, answer)
    command = [sys.executable, "-m", "driftd", *fix(shop, "--apply", "--action=restore-labels")]
    result = subprocess.run(command, stdin=follower, capture_output=True, text=True, check=False)
    os.close(leader)
    os.close(follower)
    assert (result.returncode, len(shop.writes)) == (code, writes)
    assert "labels.env" in result.stderr.partition("[y/N]")[0]


def test_only_what_is_selected_is_repaired_and_may_be_named_again(shop, driftd):
    shop.drift("detach-pool")
    shop.drift("restore-labels")
    shop.world[shop.estate.vm("other", env="prod")]["labels"] = {}
    result = driftd(*fix(shop, "--action=restore-labels", "--match=vm", *APPLY))
    jsonschema.validate(result.report, SCHEMA)
    [action] = result.report["actions"]
    assert (result.code, action["resource"].endswith("/vm"), len(shop.writes)) == (0, True, 1)
    assert (driftd(*fix(shop, "--finding", action["finding_id"], *APPLY)).code, len(shop.writes)) == (0, 1)


def test_a_failure_exits_2(shop, driftd):
    shop.drift("restore-labels")
    shop.sim.faults.append(Fault("operation-error"))
    assert driftd(*fix(shop, "--action=restore-labels", *APPLY)).code == 2


def test_journal_and_undo_share_the_default_ledger_and_never_print_a_backup(shop, driftd):
    assert driftd("journal", "--format=json").report == {"actions": []}
    template = shop.drift("delete-template")
    runs = [driftd(*fix(shop, *DELETE, "--log-level=debug", "--format", form)) for form in Format]
    runs += [driftd(*fix(shop, *DELETE, *APPLY, "--log-level=debug")), driftd("journal")]
    [entry] = driftd("journal", "--format=json").report["actions"]
    assert {"id", "finding_id", "action", "resource", "result", "guard", "message"} <= set(entry)
    assert (driftd("undo", entry["id"]).code, driftd("undo", "nope", "--yes").code, template in shop.world) == (
        2,
        2,
        False,
    )
    runs += [driftd("undo", entry["id"], "--yes", "--log-level=debug"), driftd("journal", "--format=json")]
    assert (runs[-2].code, runs[-1].report["actions"][1]["undoes"]) == (0, entry["id"])
    assert shop.world[template]["properties"]["metadata"]["items"][0]["value"] == "hush"
    assert "hush" not in "".join(run.out + run.err for run in runs)


def test_the_daemon_shows_its_repairs_and_respects_an_undo_made_while_it_runs(shop, driftd, caplog):
    caplog.set_level("INFO", "driftd")
    vm = shop.drift("restore-labels")
    daemon = {"ledger": shop.timeline.ledger, "listen": "127.0.0.1:0", "schedule": {"interval": "20ms"}}
    with running(shop.config(policy={"mode": "enforce", "grace": "0s", "actions": ACTIONS}, **daemon)) as server:
        wait_for(lambda: metric(server.url, "driftd_remediations_total", action="restore-labels", result="done"))
        [entry] = shop.journal()
        assert driftd("undo", entry.id, "--yes", "--ledger", shop.timeline.ledger).code == 0
        assert [action["guard"] for action in next_scan(server.url)["actions"]] == ["unattended"]
        assert metric(server.url, "driftd_last_scan_remediations", result="refused", guard="unattended") == 1
        page = requests.get(server.url).text
    assert ("Someone undid this repair" in page, entry.id in page) == (True, True)
    assert (shop.world[vm]["labels"]["env"], len(shop.writes)) == ("dev", 2)
    assert [caplog.messages.count(f"repair {result}") for result in ("done", "refused")] == [1, 1]
