"""A root with no state: one that was never applied, one in its first apply, and one whose state is gone or denied."""

import json
from contextlib import ExitStack

import pytest

from tests.estate import API, found, reasons
from tests.repair.repair_driver import results
from tests.terraform.backends.servers import Reply, gcs, s3, serving, use_s3
from tests.terraform.code.tree import backend, write

APPLY = json.dumps({"Operation": "OperationTypeApply", "Created": "2999-01-01T00:00:00Z"}).encode()
PLAN = APPLY.replace(b"Apply", b"Plan")
EMPTY = json.dumps({"version": 4, "lineage": "new", "serial": 1, "resources": []}).encode()
PLACES = {"gcs": ("new/default.tfstate", "new/default.tflock"), "s3": ("new", "new.tflock"), "http": ("new", None)}


class Site:
    """A managed network in one state, and a new root beside it."""

    def __init__(self, estate, stack, monkeypatch):
        self.estate, self.stack, self.monkeypatch, self.objects = estate, stack, monkeypatch, {}
        self.network = estate.declare("network", estate.live("global", "networks", "net"))
        self.state = estate.save("envs/old/terraform.tfstate")

    def add_root(self, kind):
        def http(_):
            return Reply(self.objects["new"]) if "new" in self.objects else Reply(status=404)

        answer = {"gcs": gcs(self.objects), "s3": s3(self.objects), "http": http}[kind]
        self.server = self.stack.enter_context(serving(answer))
        self.monkeypatch.setenv("STORAGE_EMULATOR_HOST", self.server.url)
        use_s3(self.monkeypatch, self.server.url)
        settings = {
            "gcs": {"bucket": "b", "prefix": "new"},
            "s3": {"bucket": "b", "key": "new"},
            "http": {"address": f"{self.server.url}/new"},
        }
        self.repos = [write(self.estate.folder / "new", {"main.tf": backend(kind, **settings[kind])})]

    def deploy_rule(self):
        body = {"direction": "INGRESS", "sourceRanges": ["0.0.0.0/0"], "allowed": [{"IPProtocol": "tcp"}]}
        self.estate.live("global", "firewalls", "ssh", network=API + self.network, **body)

    def scan(self, scanner=None):
        return (scanner or self.estate).scan(self.state, repos=self.repos, trusted_hosts=[self.server.url[7:]])


@pytest.fixture
def site(estate, monkeypatch):
    with ExitStack() as stack:
        yield Site(estate, stack, monkeypatch)


@pytest.mark.parametrize("kind", PLACES)
def test_a_root_that_was_never_applied_is_a_note_and_hides_nothing(site, kind):
    site.add_root(kind)
    report = site.scan()
    assert (report.exit_code(), ["has no state yet" in note for note in report.notes]) == (0, [True])
    site.deploy_rule()
    assert (found(report := site.scan()), report.gaps) == ([("firewall-unmanaged", "ssh")], ())


@pytest.mark.parametrize("kind", PLACES)
def test_a_state_that_the_ledger_has_seen_stays_a_gap_when_it_is_gone(site, estate, timeline, kind):
    site.add_root(kind)
    estate.vm("vm")
    site.objects[PLACES[kind][0]] = estate.save(lineage="new", resources=estate.resources[1:]).read_bytes()
    assert site.scan(timeline).exit_code() == 0
    site.objects.clear()
    assert [reasons(site.scan(timeline)) for _ in range(2)] == [["state-unreadable"]] * 2


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        *((kind, Reply(status=403)) for kind in PLACES),
        ("gcs", Reply(status=404)),
        ("s3", Reply(status=404)),
        ("http", Reply({"message": "404 Project Not Found"}, 404)),
    ],
)
def test_a_denial_or_a_missing_bucket_is_not_taken_for_a_root_that_was_never_applied(site, kind, reply):
    site.add_root(kind)
    site.server.answer = lambda _: reply
    assert reasons(site.scan()) == ["state-unreadable"]


@pytest.mark.parametrize("kind", ["gcs", "s3"])
@pytest.mark.parametrize("state", [None, EMPTY], ids=["no state", "empty state"])
def test_a_first_apply_holds_back_the_rule_that_it_deploys_and_a_plan_does_not(site, kind, state):
    site.add_root(kind)
    site.deploy_rule()
    site.objects |= {PLACES[kind][1]: APPLY} | ({PLACES[kind][0]: state} if state else {})
    assert (found(report := site.scan()), reasons(report)) == ([], ["state-busy"])
    site.objects[PLACES[kind][1]] = PLAN
    assert (found(report := site.scan()), reasons(report)) == ([("firewall-unmanaged", "ssh")], [])


@pytest.mark.parametrize("kind", ["gcs", "s3"])
def test_a_first_apply_that_begins_during_the_scan_is_noticed(site, estate, kind):
    site.add_root(kind)
    site.deploy_rule()
    estate.sim.on_request = lambda *_: site.objects.update({PLACES[kind][1]: APPLY})
    assert (found(report := site.scan()), reasons(report)) == ([], ["state-busy"])


def test_a_finding_that_was_open_outlasts_another_roots_first_apply(site, timeline):
    site.add_root("gcs")
    site.deploy_rule()
    site.objects["new/default.tfstate"] = EMPTY
    site.scan(timeline)
    site.objects["new/default.tflock"] = APPLY
    assert found(site.scan(timeline)) == [("firewall-unmanaged", "ssh")]


@pytest.mark.parametrize("pattern", ["envs", "envs/*/terraform.tfstate", "envs/**/*.tfstate"])
def test_a_local_lock_with_no_state_is_found(site, estate, pattern):
    site.deploy_rule()
    write(estate.folder, {"envs/new/.terraform.tfstate.lock.info": APPLY.decode()})
    assert (found(report := estate.scan(estate.folder / pattern)), reasons(report)) == ([], ["state-busy"])


@pytest.mark.parametrize("has_state", [True, False])
def test_an_s3_role_that_is_limited_to_its_key_reads_the_default_workspace(site, estate, has_state):
    site.add_root("s3")
    answer = site.server.answer
    site.server.answer = lambda request: answer(request) if request.path == "/b/new" else Reply(b"<Error/>", 403)
    del estate.world[estate.vm("vm")]
    if has_state:
        site.objects["new"] = estate.save(lineage="new", resources=estate.resources[1:]).read_bytes()
    report = site.scan()
    expected = ([("resource-missing", "vm")], []) if has_state else ([], ["state-unreadable"])
    assert (found(report), reasons(report)) == expected
    assert any("listing the others was denied" in note for note in report.notes)


def test_no_template_is_deleted_while_workspaces_cannot_be_listed(site, shop, estate):
    site.add_root("s3")
    answer = site.server.answer
    site.server.answer = lambda request: answer(request) if request.path == "/b/new" else Reply(b"<Error/>", 403)
    site.objects["new"] = site.state.read_bytes()
    estate.template("of-another-workspace", managed=False)
    source = {"source": "s3://b/new", "workspaces": "s3://b/env:/*/new", "assume_unlocked": True}
    assert (results(shop.fix(states=[source])), shop.writes) == ([("refused", "template")], [])
