"""``driftd fix`` says when its ledger cannot know of any ``driftd ignore``."""

import io
import sys

import pytest

from driftd.ledger.database import Database

SAID = "no earlier `driftd ignore` applies"


@pytest.fixture
def fix(shop, driftd):
    shop.drift("restore-labels")
    return lambda *more: driftd("fix", *shop.estate.arguments()[1:], "--action=restore-labels", *more)


def test_it_is_said_before_the_question(fix, shop, monkeypatch):
    monkeypatch.setattr(sys, "stdin", terminal := io.StringIO("n\n"))
    terminal.isatty = lambda: True
    said = fix("--apply", "--ledger", shop.timeline.ledger).err
    assert said.index(str(shop.timeline.ledger)) < said.index(SAID) < said.index("Write this to the cloud?")


def test_it_is_said_of_the_default_ledger_and_only_the_first_time(fix):
    assert [SAID in fix("--apply", "--yes").err for _ in range(2)] == [True, False]


def test_the_dry_run_that_starts_the_ledger_says_it_too(fix):
    assert SAID in fix().err


def test_a_ledger_in_which_no_scan_has_ended_is_still_empty(fix, shop):
    Database(shop.timeline.ledger)
    assert SAID in fix("--apply", "--yes", "--ledger", shop.timeline.ledger).err


def test_it_is_not_said_of_a_ledger_that_a_scan_has_used(fix, shop):
    shop.timeline.scan()
    assert SAID not in fix("--apply", "--yes", "--ledger", shop.timeline.ledger).err
