"""A clock that is wrong makes nothing look older than the API says."""

from datetime import timedelta

import pytest

from tests.estate import reasons
from tests.repair.repair_driver import results

JUMP = timedelta(days=8)


def test_a_young_template_is_not_deleted_after_a_jump(shop):
    created = shop.timeline.now - timedelta(hours=2)
    shop.world[shop.drift("delete-template")]["creationTimestamp"] = created.isoformat()
    shop.jump(JUMP)
    report = shop.fix()
    assert (results(report), "It is 2h" in report.actions[0].message) == ([("refused", "template")], True)
    assert "ahead of the Compute API's" in report.notes[0]


@pytest.mark.parametrize("before", [timedelta(0), -JUMP])
def test_a_jump_does_not_use_up_the_grace(shop, before):
    shop.drift("restore-labels")
    shop.jump(before)
    shop.daemon_scan()
    shop.jump(JUMP)
    assert results(shop.daemon_scan()) == [("refused", "unattended")]
    assert results(shop.daemon_scan(after=timedelta(minutes=11))) == [("done", None)]


def test_a_jump_does_not_end_an_ignore_rule(shop):
    shop.drift("restore-labels")
    rule = {"check": "label-*", "until": shop.timeline.now.date() + timedelta(days=2)}
    shop.jump(JUMP)
    assert results(shop.fix(ignore=[rule])) == []


@pytest.mark.parametrize("jump", [JUMP, timedelta(days=400)])
def test_a_jump_does_not_end_the_memory_of_a_vanished_state(shop, estate, jump):
    estate.template("theirs")
    theirs = estate.save("theirs.tfstate", lineage="theirs")
    estate.resources.clear()
    estate.template("ours")
    states = [estate.save().parent]
    shop.fix(states=states)
    theirs.unlink()
    shop.fix(states=states)
    shop.jump(jump)
    shop.fix(states=["no cloud is read"])
    assert (reasons(shop.fix(states=states)), shop.writes) == (["state-vanished"], [])


def test_a_clock_that_is_right_gets_no_note(shop):
    shop.estate.vm("vm")
    assert shop.fix().notes == ()
