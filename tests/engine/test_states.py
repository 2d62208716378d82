"""States that contradict each other, and servers that hang."""

import json
import os
import socket

import pytest

from driftd import ConfigError
from tests.estate import found, labelled, reasons
from tests.terraform.state.test_plans import entry, write_plan


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_copies_with_one_serial_that_disagree_are_a_gap_and_are_not_repaired(shop, estate, names):
    vm = estate.vm("vm", env="prod")
    estate.save(f"{names[0]}.tfstate")
    estate.attributes(vm).update(labelled(env="old"))
    estate.save(f"{names[1]}.tfstate")
    report = shop.fix(states=[estate.folder])
    assert (reasons(report), found(report), shop.writes) == (["state-unreadable"] * 2, [], [])
    assert "a.tfstate disagrees with" in report.gaps[0].message


def test_copies_that_agree_or_that_a_newer_one_supersedes_are_no_gap(estate):
    vm = estate.vm("vm", env="old")
    estate.save("a.tfstate")
    estate.attributes(vm).update(labelled(env="older"))
    estate.save("b.tfstate")
    estate.attributes(vm).update(labelled(env="old"))
    estate.save("c.tfstate", serial=2)
    estate.save("d.tfstate", serial=2)
    assert estate.scan(estate.folder).exit_code() == 0


@pytest.mark.parametrize(("second", "gaps"), [("prod", 0), ("old", 2)])
def test_exports_of_one_state_must_agree(estate, second, gaps):
    attributes = estate.attributes(estate.vm("vm", env="prod"))
    for name, value in (("a", "prod"), ("b", second)):
        item = {"address": "google_compute_instance.vm", "mode": "managed", "type": "google_compute_instance"}
        item |= {"name": "vm", "values": attributes | labelled(env=value)}
        shown = {"format_version": "1.0", "values": {"root_module": {"resources": [item]}}}
        (estate.folder / f"{name}.tfstate").write_text(json.dumps(shown))
    report = estate.scan(estate.folder)
    assert (len(report.gaps), found(report)) == (gaps, [])


def test_two_plans_for_one_resource_must_agree(estate):
    attributes, plans = estate.attributes(estate.vm("vm", env="prod")), []
    for value in ("x", "y"):
        plan = write_plan(estate, [entry(estate.resources[0], ["update"], after=attributes | labelled(env=value))])
        plans.append(plan.rename(estate.folder / f"{value}.json"))
    report = estate.scan(plans=plans)
    assert (len(report.gaps), found(report)) == (2, [])


def test_a_negative_serial_is_a_malformed_state(estate):
    estate.vm("vm")
    [gap] = estate.scan(estate.save(serial=-1)).gaps
    assert "not a well-formed Terraform state" in gap.message
    assert "serial" in gap.message


def test_a_server_that_never_answers_does_not_keep_other_states_from_being_compared(estate):
    del estate.world[estate.vm("vm")]
    estate.scan()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        urls = [f"http://127.0.0.1:{silent.getsockname()[1]}/{number}" for number in range(20)]
        # Its name sorts after the URLs, so that it is last in any one queue.
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(estate.folder)
            report = estate.scan(*urls, "terraform.tfstate", timeout="3s")
    assert (found(report), reasons(report)) == ([("resource-missing", "vm")], ["state-unreadable"] * 20)


def test_a_plan_whose_name_is_not_utf_8_is_refused_clearly(estate):
    with pytest.raises(ConfigError, match="not UTF-8"):
        estate.scan(plans=[os.fsdecode(b"caf\xe9.json")])
