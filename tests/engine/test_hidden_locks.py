"""Where a state's lock cannot be seen, the last writer tells an apply from drift."""

from datetime import timedelta

import pytest

from driftd import Config
from driftd.sim import Fault
from tests.daemon.watch.following import DEV, DRIFT, PROD, following
from tests.estate import API, labelled, reasons
from tests.terraform.backends.servers import Reply, serving

CI, PERSON = "ci@acme.iam.gserviceaccount.com", "ann@example.com"
TERRAFORM = "Terraform/1.15.5 terraform-provider-google/7.33.0"
HELD = ("label-drift", "vm", "provisional")


@pytest.fixture(params=["operations", "audit-logs"])
def source(request):
    return {"source": request.param}


@pytest.fixture
def vm(estate):
    return estate.vm("vm", **PROD)


@pytest.fixture
def url(estate):
    with serving(lambda _: Reply(state := estate.save().read_bytes(), headers={"ETag": hash(state)})) as server:
        yield f"{server.url}/state"


@pytest.fixture
def relabel(estate, shop, timeline, vm):
    def write(caller, labels=DEV, **more):
        timeline.now += timedelta(seconds=1)
        estate.world[vm]["labels"] = labels
        return estate.sim.record(vm, "setLabels", caller=caller, **more)

    return write


def statuses(report):
    return [finding.status for finding in report.findings]


def test_a_scheduled_scan_in_mid_apply_opens_nothing_and_leaves_nothing(estate, timeline, vm, url, relabel, source):
    relabel(CI)
    report = timeline.scan(url, changes=source)
    assert (statuses(report), report.opened, reasons(report)) == (["provisional"], set(), ["state-busy"])
    assert len(estate.asked("/operations") + estate.asked("entries:list")) == 1
    estate.attributes(vm).update(labelled(**DEV))
    report = timeline.scan(url, changes=source)
    assert (report.findings, report.exit_code()) == ((), 0)


@pytest.mark.parametrize(
    ("caller", "agent", "changes", "status"),
    [
        (PERSON, "", {}, "open"),
        ("", "", {}, "open"),
        (PERSON, TERRAFORM, {"source": "audit-logs"}, "provisional"),
        (PERSON, "", {"terraform_principals": ["Ann@*"]}, "provisional"),
        (CI, "", {"terraform_principals": ["deploy@*"]}, "open"),
        (CI, "", {"terraform_principals": []}, "open"),
        (CI, "driftd/1.0", {"source": "audit-logs"}, "open"),
        (CI, "", {"source": "none"}, "open"),
    ],
)
def test_who_counts_as_terraform(timeline, url, relabel, caller, agent, changes, status):
    relabel(CI, PROD)
    relabel(caller, agent=agent)
    assert statuses(timeline.scan(url, changes=changes)) == [status]


def test_a_blank_principal_is_refused():
    with pytest.raises(ValueError, match="terraform_principals"):
        Config(changes={"terraform_principals": [""]})


def test_a_service_accounts_edit_opens_at_once_where_the_lock_shows(timeline, relabel):
    relabel(CI)
    assert statuses(timeline.scan()) == ["open"]


def test_a_service_accounts_snapshot_does_not_excuse_a_hand_edit(estate, timeline, vm, url, relabel):
    relabel(PERSON)
    timeline.now += timedelta(seconds=1)
    estate.sim.record(vm, "createSnapshot", caller=CI)
    assert statuses(timeline.scan(url)) == ["open"]


def test_a_write_counts_for_as_long_as_it_has_not_ended(estate, shop, url, relabel, source):
    with following(shop, states=[url], changes=source) as daemon:
        relabel(PERSON, PROD)
        relabel(CI)["status"] = "RUNNING"
        estate.sim.log_entries.pop()
        assert [statuses(daemon.scan(after=timedelta(minutes=3))) for _ in range(3)] == [["provisional"]] * 3


def test_a_scan_without_a_ledger_never_passes_a_scripts_open_firewall(estate, shop, timeline, vm, url):
    network = estate.declare("network", estate.live("global", "networks", "vpc"))
    ssh = {"direction": "INGRESS", "sourceRanges": ["0.0.0.0/0"], "allowed": [{"IPProtocol": "tcp", "ports": ["22"]}]}
    estate.sim.record(estate.live("global", "firewalls", "ssh", network=API + network, **ssh), "insert", caller=CI)
    reports = [estate.scan(url, now=timeline.now + timedelta(minutes=minutes)) for minutes in (1, 11)]
    assert [(statuses(each), each.exit_code()) for each in reports] == [(["provisional"], 2), (["open"], 1)]


@pytest.mark.parametrize("was_open", [False, True])
def test_a_script_that_keeps_writing_is_waited_for_only_once(timeline, url, relabel, was_open):
    if was_open:
        relabel(PERSON)
        timeline.scan(url)
    seen = []
    for number in range(3):
        relabel(CI, {"env": f"v{number}"})
        [finding] = timeline.scan(url).findings
        seen.append((finding.status, finding.changes[0].actual))
    waiting = [("open", "dev")] * 2 if was_open else [("provisional", "v0"), ("provisional", "v1")]
    assert seen == [*waiting, ("open", "v2")]


def test_a_second_apply_is_waited_for_anew(estate, timeline, vm, url, relabel):
    for number in range(3):
        relabel(CI, {"env": f"v{number}"})
        assert statuses(timeline.scan(url)) == ["provisional"]
        estate.attributes(vm).update(labelled(env=f"v{number}"))
        assert statuses(timeline.scan(url)) == []


def test_a_feed_that_fails_holds_nothing_back(estate, timeline, url, relabel, source):
    relabel(CI)
    assert statuses(timeline.scan(url, changes=source, after=timedelta(minutes=1))) == ["provisional"]
    estate.sim.faults += [Fault("unavailable", "*/operations"), Fault("unavailable", "*entries:list")]
    report = timeline.scan(url, changes=source, after=timedelta(minutes=1))
    assert (statuses(report), report.exit_code(), len(report.notes)) == (["open"], 1, 1)


def test_a_hand_edit_that_a_poll_saw_outlives_a_refresh(estate, shop, vm, url, relabel, source):
    with following(shop, states=[url], changes=source) as daemon:
        relabel(PERSON)
        daemon.poll()
        assert daemon.statuses == [DRIFT]
        estate.attributes(vm).update(labelled(**DEV))
        daemon.poll()
        daemon.scan()
        assert daemon.statuses == [("label-drift", "vm", "absorbed")]


@pytest.mark.parametrize("is_apply", [True, False])
@pytest.mark.parametrize("first", ["poll", "scan"])
def test_polls_end_the_wait_without_a_scheduled_scan(estate, shop, vm, url, relabel, is_apply, first):
    with following(shop, states=[url]) as daemon:
        relabel(CI)
        getattr(daemon, first)()
        daemon.poll()
        assert (daemon.statuses, reasons(daemon.report), daemon.poll()) == ([HELD], ["state-busy"], [])
        if is_apply:
            estate.attributes(vm).update(labelled(**DEV))
        else:
            daemon.timeline.now += timedelta(minutes=10)
        daemon.poll()
        assert (daemon.statuses, reasons(daemon.report), daemon.poll()) == ([] if is_apply else [DRIFT], [], [])
