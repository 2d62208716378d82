"""Advice is built from one table, and each part holds only what its label says."""

from driftd.advice.table import BY_CHECK
from driftd.checks import CHECKS
from tests.advice.test_adoption import only
from tests.checks.test_attributes import plant
from tests.estate import API, stuck_pool


def test_every_check_has_advice():
    assert BY_CHECK.keys() == CHECKS.keys()


def test_a_general_cure_suits_opentofu_too():
    assert [name for name, check in CHECKS.items() if "`terraform " in check.cure] == []


def test_the_hcl_that_keeps_a_rule_open_is_under_its_own_label(estate):
    rule = {"source_ranges": ["10.0.0.0/8"], "allow": [{"protocol": "tcp"}]}
    plant(estate, "firewall", rule, {"sourceRanges": ["0.0.0.0/0"], "allowed": [{"IPProtocol": "tcp"}]})
    undo, _, keep = str(only(estate.scan()).advice_parts).partition("\nKeep: ")
    assert ("--source-ranges=10.0.0.0/8" in undo, "0.0.0.0/0" in undo) == (True, False)
    assert keep.endswith('\nsource_ranges = ["0.0.0.0/0"]')


def test_no_command_detaches_a_pool_that_was_accepted(estate, timeline, driftd):
    _, group = stuck_pool(estate)
    assert driftd("ignore", only(timeline.scan()).id, "--for=30d", "--ledger", timeline.ledger).code == 0
    estate.world[group]["targetPools"].append(API + estate.pool("second"))
    finding = only(timeline.scan())
    assert (finding.status, len(finding.changes[0].edits), finding.commands) == ("open", 1, ())


def test_an_unseen_finding_keeps_its_commands_with_a_warning(estate, timeline):
    estate.vm("vm")
    estate.template("orphan", managed=False)
    state = estate.save()
    before = only(timeline.scan(state))
    state.write_text("{")
    during = only(timeline.scan(state))
    assert during.commands == before.commands != ()
    assert "could not see whether" in " ".join(during.advice_parts.warnings)
