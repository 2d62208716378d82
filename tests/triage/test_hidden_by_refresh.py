"""A refresh drops a deleted resource from state, or takes up an added key or label. Nothing is repaired by that."""

from datetime import timedelta

import pytest

from driftd.ledger import ignores
from driftd.ledger.database import Database
from driftd.sim import Fault
from tests.daemon.watch.following import following
from tests.estate import DRIFT_ONLY, labelled, lock
from tests.terraform.state.test_plans import entry, write_plan

OPEN, ABSORBED = [("resource-missing", "open")], [("resource-missing", "absorbed")]
RULE = 'resource "google_compute_firewall" "deny" {\n%s\n}\n'
CALL = 'module "net" {\nsource = "%s"\n%s\n}\n'


class Root:
    """A root whose deny rule has been deleted in the cloud."""

    def __init__(self, estate, timeline):
        self.estate, self.timeline, self.folder = estate, timeline, estate.folder / "root"
        estate.vm("vm")
        self.rule = estate.declare("firewall", estate.live("global", "firewalls", "deny"))
        self.body, self.entry = estate.world.pop(self.rule), estate.resources[-1]
        self.write(RULE % "")

    def write(self, text, name="main.tf"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(('provider "google" {}\n' if name == "main.tf" else "") + text)

    def statuses(self, **settings):
        state = self.estate.save("root/terraform.tfstate")
        found = self.timeline.statuses(state, repos=[str(self.folder)], checks=DRIFT_ONLY, **settings)
        return [each for each in found if each[0] != "code-not-applied"]

    def refresh(self):
        assert self.statuses() == OPEN
        self.estate.resources.remove(self.entry)


@pytest.fixture
def root(estate, timeline):
    return Root(estate, timeline)


@pytest.fixture
def dropped(estate, timeline):
    """A deleted VM that was seen, and that a refresh then dropped. It was the state's only resource."""
    vm = estate.vm("vm")
    body = estate.world.pop(vm)
    assert timeline.statuses() == OPEN
    return vm, body, estate.resources.pop()


def test_it_is_absorbed_while_its_block_is_in_the_code(root):
    root.refresh()
    assert root.statuses() == root.statuses(after=timedelta(days=400)) == ABSORBED
    root.write("")
    assert root.statuses() == []


def test_it_is_resolved_when_its_block_goes_with_it(root):
    root.refresh()
    root.write("")
    assert root.statuses() == []


@pytest.mark.parametrize("is_applied", [True, False])
def test_it_ends_when_the_resource_is_back(estate, root, is_applied):
    root.refresh()
    assert root.statuses() == ABSORBED
    estate.world[root.rule] = root.body
    estate.resources += [root.entry] if is_applied else []
    assert root.statuses() == []


@pytest.mark.parametrize(
    ("key", "now", "expected"),
    [
        (1, "count = 2", ABSORBED),
        (1, "count = 1", []),
        (1, "count = var.number", ABSORBED),
        (None, "count = 1", ABSORBED),
        (None, "count = 0", []),
        ("a.b", 'for_each = toset(["a.b", "c"])', ABSORBED),
        ("a.b", 'for_each = toset(["c"])', []),
        ("a", 'for_each = toset(["${var.name}"])', ABSORBED),
        ("a", "for_each = { a = 1 }", ABSORBED),
        ("a", "for_each = { b = 1 }", []),
        ("a", "for_each = { (var.name) = 1 }", ABSORBED),
        ("a", "for_each = var.rules", ABSORBED),
    ],
)
def test_an_instance_is_gone_only_if_the_code_says_so(root, key, now, expected):
    root.entry["instances"][0] |= {} if key is None else {"index_key": key}
    root.refresh()
    root.write(RULE % now)
    assert root.statuses() == expected


@pytest.mark.parametrize(
    ("call", "inside", "expected"),
    [
        (CALL % ("./net", "count = 1"), RULE % "", ABSORBED),
        (CALL % ("./net", "count = 0"), RULE % "", []),
        (CALL % ("./net", "count = 1"), "", []),
        (CALL % ("./net", "count = 1"), "resource {", ABSORBED),
        (CALL % ("acme/not-installed/google", "count = 1"), "", ABSORBED),
        ("", RULE % "", []),
        (
            RULE % ""
            + "moved {\nfrom = module.net[0].google_compute_firewall.deny\nto = google_compute_firewall.deny\n}",
            "",
            ABSORBED,
        ),
    ],
)
def test_a_block_in_a_module_is_followed(root, call, inside, expected):
    root.entry["module"] = "module.net[0]"
    root.refresh()
    root.write(call)
    root.write(inside, "net/rules.tf")
    assert root.statuses() == expected


def test_a_part_is_absorbed_until_it_is_back(estate, timeline):
    rule = {"priority": 100, "action": "deny(403)"}
    policy = estate.live("global", "securityPolicies", "edge", rules=[])
    attributes = {"id": f"{policy}/priority/100", "project": "acme", "security_policy": "edge", **rule}
    part = {"mode": "managed", "type": "google_compute_security_policy_rule", "name": "deny"}
    estate.resources.append(part | {"instances": [{"attributes": attributes}]})
    assert timeline.statuses() == OPEN
    estate.resources.clear()
    assert timeline.statuses() == ABSORBED
    estate.world[policy]["rules"] = [rule]
    assert timeline.statuses() == []


def test_without_the_code_it_is_absorbed_until_it_is_acknowledged(timeline, dropped, driftd):
    report = timeline.scan()
    [finding] = report.findings
    assert (finding.status, finding.basis, report.exit_code()) == ("absorbed", "history", 1)
    assert driftd(*finding.commands[-1][1:]).code == 0
    assert timeline.statuses() == []


def test_it_is_looked_for_in_a_project_that_no_state_mentions_any_more(estate, timeline, dropped):
    vm, body, _ = dropped
    assert timeline.statuses() == ABSORBED
    estate.world[vm] = body
    assert timeline.statuses() == []


def test_an_apply_that_creates_it_under_another_name_ends_it(estate, timeline, dropped):
    estate.vm("vm-2")
    estate.resources[-1]["name"] = "vm"
    assert timeline.statuses() == []


def test_a_failed_read_a_lock_or_another_scan_does_not_end_it(estate, timeline, dropped):
    assert timeline.statuses() == ABSORBED
    estate.sim.faults.append(Fault("unavailable"))
    assert timeline.statuses() == ABSORBED
    estate.sim.faults.clear()
    held = lock(estate)
    assert timeline.statuses() == ABSORBED
    held.unlink()
    assert timeline.statuses(estate.save("other.tfstate", lineage="other", resources=[])) == []
    assert timeline.statuses() == ABSORBED


def test_it_follows_a_state_that_is_moved(estate, timeline):
    estate.vm("kept")
    del estate.world[estate.vm("vm")]
    timeline.scan()
    estate.resources.pop()
    assert timeline.statuses() == ABSORBED
    moved = estate.save("moved.tfstate")
    assert timeline.statuses(moved) == timeline.statuses(moved) == ABSORBED


def test_a_scan_with_a_plan_does_not_lose_it(estate, timeline):
    del estate.world[vm := estate.vm("vm")]
    timeline.scan()
    plan = write_plan(estate, [entry(estate.resources[0], ["update"], after=estate.attributes(vm))])
    assert timeline.statuses(estate.save(), plans=[plan]) == OPEN
    estate.resources.pop()
    assert timeline.statuses() == ABSORBED


def test_what_terraform_destroys_under_its_lock_is_not_absorbed(estate, timeline):
    del estate.world[estate.vm("vm")]
    held = lock(estate)
    assert timeline.statuses() == [("resource-missing", "provisional")]
    held.unlink()
    estate.resources.pop()
    assert timeline.statuses() == []


def test_a_timed_ignore_does_not_let_a_refresh_end_it(estate, timeline):
    del estate.world[estate.vm("vm")]
    [finding] = timeline.scan().findings
    ignores.add(Database(timeline.ledger), finding.id, timedelta(days=1), None, timeline.now)
    assert timeline.statuses() == [("resource-missing", "ignored")]
    estate.resources.pop()
    assert timeline.statuses() == [("resource-missing", "ignored")]
    assert timeline.statuses(after=timedelta(days=2)) == ABSORBED


@pytest.mark.parametrize("ending", ["removed", "expired"])
def test_an_added_ssh_key_is_absorbed(estate, timeline, ending):
    vm, key = estate.vm("vm"), "eve:ssh-ed25519 AAAA eve"
    estate.attributes(vm)["metadata"] = {}
    estate.world[vm]["metadata"] = {"items": [{"key": "ssh-keys", "value": key}]}
    assert timeline.statuses() == [("ssh-key-added", "open")]
    estate.attributes(vm)["metadata"] = {"ssh-keys": key}
    assert timeline.statuses() == timeline.statuses(after=timedelta(days=6)) == [("ssh-key-added", "absorbed")]
    if ending == "removed":
        estate.world[vm]["metadata"] = {}
    assert "ssh-key-added" not in dict(timeline.statuses(after=timedelta(days=1 if ending == "expired" else 0)))


def test_an_added_label_that_passes_for_inherited_is_absorbed_until_the_code_sets_it(estate, timeline):
    vm = estate.of_type("google_compute_instance_from_template", "vm")
    estate.world[vm]["labels"] = {"team": "a"}
    assert timeline.statuses() == [("label-unmanaged", "open")]
    estate.attributes(vm)["effective_labels"] = {"team": "a"}
    assert timeline.statuses() == [("label-unmanaged", "absorbed")]
    estate.attributes(vm).update(labelled(team="a"))
    assert timeline.statuses() == []


@pytest.mark.parametrize("name", ["backup.tfstate", "terraform.tfstate"])
@pytest.mark.parametrize("was_seen", [True, False])
def test_a_scan_of_an_old_copy_changes_nothing(estate, timeline, name, was_seen):
    del estate.world[estate.vm("vm")]
    if was_seen:
        timeline.scan()
    expected = ABSORBED if was_seen else []
    assert timeline.statuses(estate.save(serial=2, resources=[])) == expected
    assert timeline.statuses(estate.save(name, serial=1)) == OPEN
    assert timeline.statuses(estate.save(serial=2, resources=[])) == expected


def test_polls_see_it_dropped_and_come_back(estate, shop):
    estate.vm("kept")
    rule = estate.declare("firewall", estate.live("global", "firewalls", "deny"))
    body = estate.world.pop(rule)
    with following(shop) as daemon:
        estate.resources.pop()
        estate.save(serial=2)
        daemon.poll()
        assert daemon.statuses == [("resource-missing", "deny", "absorbed")]
        estate.world[rule] = body
        estate.sim.record(rule)
        daemon.poll()
        assert daemon.statuses == []


def test_a_baseline_accepts_it(estate, timeline, dropped, driftd):
    baseline, scan = estate.folder / "baseline.json", [*estate.arguments()[1:], "--ledger", timeline.ledger]
    assert driftd("scan", *scan).code == 1
    assert driftd("scan", *scan, "--write-baseline", baseline).code == 0
    assert driftd("scan", *scan, "--baseline", baseline).code == 0
    assert driftd("scan", *scan).code == 1
