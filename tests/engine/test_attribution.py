"""`changed_by`, from either source of the change feed."""

from datetime import timedelta

import pytest

from driftd import LastWrite
from driftd.gcp.feeds import common
from driftd.sim import Fault
from driftd.sim.logging import log_filter
from tests.checks.policies import armor_rule, policy, rule_part
from tests.estate import CASES, found, read_json

TERRAFORM = "Terraform/1.15.5 terraform-provider-google/7.33.0"
FEEDS = {"operations": "*/aggregated/operations", "audit-logs": "*entries:list"}


@pytest.fixture(params=FEEDS)
def source(request):
    return request.param


@pytest.fixture
def scan(shop, timeline, source):
    """With a ledger, and on the simulator's clock."""
    return lambda **more: timeline.scan(changes={"source": source}, **more)


@pytest.fixture
def write(shop, timeline):
    def record(path, operation="setLabels", caller="ops@example.com", **more):
        timeline.now += timedelta(seconds=1)
        return shop.sim.record(path, operation, caller=caller, **more)

    return record


def drifted(estate, name="vm"):
    path = estate.vm(name, env="prod")
    estate.world[path]["labels"] = {"env": "dev"}
    return path


def writers(report):
    [finding] = report.findings
    return finding.changed_by and [write.principal for write in finding.changed_by]


def feed_requests(estate):
    return estate.asked("/operations") + estate.asked("entries:list")


def test_a_finding_has_its_last_five_writes_newest_first(estate, timeline, scan, write, source):
    vm = drifted(estate)
    for number in range(7):
        write(vm, caller=f"{number}@example.com", agent=TERRAFORM)
    newest = LastWrite("6@example.com", timeline.now, "setLabels", "terraform" if source == "audit-logs" else None)
    report = scan()
    assert writers(report) == [f"{number}@example.com" for number in (6, 5, 4, 3, 2)]
    assert (report.findings[0].changed_by[0], report.notes) == (newest, ())


def test_failures_and_writes_to_others_do_not_count(estate, scan, write):
    vm = drifted(estate)
    write(vm, failed=True)
    write(estate.vm("vm-2"))
    write(estate.live("zones/us-central1-b", "instances", "vm"))
    write(estate.live("zones/us-central1-a", "disks", "vm"))
    assert writers(scan()) == ()


def test_writes_to_an_earlier_resource_of_the_same_name_do_not_count(estate, scan, write):
    vm = drifted(estate)
    present, estate.world[vm]["id"] = estate.world[vm]["id"], "1"
    write(vm, caller="earlier@example.com")
    write(vm, "delete", caller="earlier@example.com")
    estate.world[vm]["id"] = present
    assert writers(scan()) == ()
    write(vm, "insert", caller="maker@example.com")
    write(vm)
    assert writers(scan()) == ["ops@example.com", "maker@example.com"]


def test_a_missing_resource_names_who_deleted_it(estate, scan, write):
    vm = estate.vm("vm")
    write(vm, "insert", caller="ci@example.com")
    write(vm, "delete")
    del estate.world[vm]
    [finding] = scan().findings
    assert [(each.operation, each.principal) for each in finding.changed_by] == [
        ("delete", "ops@example.com"),
        ("insert", "ci@example.com"),
    ]


def test_a_part_has_its_parents_writes(estate, scan, write):
    path = policy(estate, "securityPolicies", "global", [])
    estate.resources.append(rule_part(path, armor_rule()))
    write(path, "removeRule")
    report = scan()
    assert (report.findings[0].resource.whole, writers(report)) == (path, ["ops@example.com"])


def test_an_agent_that_names_the_project_by_number_is_found(estate, scan, write):
    write(drifted(estate), caller=(agent := "1234@cloudservices.gserviceaccount.com"))
    assert writers(scan()) == [agent]


def test_only_projects_with_findings_are_asked(estate, scan, source):
    estate.vm("clean")
    scan()
    assert not feed_requests(estate)
    estate.project = "other"
    drifted(estate)
    assert scan().feed_reads == {"other": True}
    assert len(feed_requests(estate)) == 1


def test_with_no_source_nothing_is_asked(estate, write):
    write(drifted(estate))
    assert (writers(estate.scan(changes={"source": "none"})), feed_requests(estate)) == (None, [])


def test_every_page_is_followed_even_an_empty_one(estate, scan, write, source):
    vm = drifted(estate)
    for number in range(4):
        write(vm, caller=f"{number}@example.com")
    estate.sim.page_size = 1
    estate.sim.faults.append(Fault("empty-page", FEEDS[source]))
    assert writers(scan()) == [f"{number}@example.com" for number in (3, 2, 1, 0)]


def test_a_feed_past_the_page_limit_names_the_newest_and_says_why(estate, scan, write, source, monkeypatch):
    monkeypatch.setattr(common, "MOST_PAGES", 2)
    vm = drifted(estate)
    for _ in range(3):
        write(vm)
    estate.sim.page_size = 1
    report = scan()
    assert (writers(report), len(feed_requests(estate)), report.complete) == (
        ["ops@example.com"] * (2 if source == "operations" else 1),
        2,
        True,
    )
    assert "more than the limit of 2 pages" in report.notes[0]


def test_operations_are_asked_for_without_a_filter_that_google_could_misread(estate, write):
    write(drifted(estate))
    estate.scan()
    assert "filter" not in feed_requests(estate)[0].query


@pytest.mark.parametrize(
    "fault", ["permission-denied", "api-disabled", "too-many-requests", "unavailable", "reset", "garbage", "unrelated"]
)
def test_a_feed_that_fails_is_a_note_and_never_a_gap(estate, scan, write, source, fault):
    write(drifted(estate))
    estate.sim.faults.append(Fault(fault, FEEDS[source]))
    report = scan()
    assert (writers(report), report.gaps, report.exit_code()) == (None, (), 1)
    assert report.feed_reads == {"acme": False}
    assert [note.startswith("The change feed of project acme was not read") for note in report.notes] == [True]


def test_an_old_role_is_told_which_permission_it_lacks(estate, scan, source):
    drifted(estate)
    estate.sim.faults.append(Fault("permission-denied", FEEDS[source]))
    permission = "logging.logEntries.list" if source == "audit-logs" else "compute.globalOperations.list"
    assert permission in scan().notes[0]


@pytest.mark.parametrize(("fault", "place"), [("unreachable", "zones/us-central1-a"), ("partial", "the project")])
def test_a_list_that_google_marks_incomplete_names_nobody(estate, timeline, write, fault, place):
    write(drifted(estate))
    estate.sim.faults.append(Fault(fault, FEEDS["operations"], scope=place))
    report = timeline.scan()
    assert writers(report) is None
    assert f"the list for {place} incomplete" in report.notes[0]


def test_the_ledger_keeps_writes_that_have_expired(estate, scan, write):
    vm = drifted(estate)
    write(vm, caller="first@example.com")
    scan()
    estate.sim.operations.clear()
    estate.sim.log_entries.clear()
    write(vm, caller="second@example.com")
    assert writers(scan()) == writers(scan()) == ["second@example.com", "first@example.com"]


def test_through_a_failure_kept_writes_stand_until_the_finding_changes(estate, scan, write, source):
    write(vm := drifted(estate))
    scan()
    estate.sim.faults.append(Fault("unavailable", FEEDS[source]))
    assert writers(scan()) == ["ops@example.com"]
    estate.world[vm]["labels"] = {"env": "test"}
    assert writers(scan()) is None


def test_its_own_repairs_are_marked(estate, shop, scan, write):
    write(vm := shop.drift("restore-labels"))
    shop.fix()
    estate.world[vm]["labels"]["env"] = "dev"
    write(vm)
    assert [each.tool for each in scan().findings[0].changed_by] == [None, "driftd", None]


def test_a_repair_is_known_without_the_ledger_that_made_it(estate, shop, source):
    vm = shop.drift("restore-labels")
    shop.fix()
    estate.world[vm]["labels"]["env"] = "dev"
    report = estate.scan(changes={"source": source}, now=shop.timeline.now)
    assert [each.tool for each in report.findings[0].changed_by] == ["driftd"]


def test_one_request_asks_the_logs_about_many_projects(estate, write, timeline):
    for number in range(101):
        estate.project = f"project-{number}"
        write(drifted(estate), caller=f"{number}@example.com")
    report = timeline.scan(changes={"source": "audit-logs"})
    assert {(f.project, f.changed_by[0].principal) for f in report.findings} == {
        (f"project-{number}", f"{number}@example.com") for number in range(101)
    }
    assert len(feed_requests(estate)) == 2


def test_names_too_many_for_one_filter_are_split(estate, write, timeline):
    paths = [drifted(estate, f"{'v' * 55}-{number}") for number in range(250)]
    write(paths[0])
    write(paths[-1])
    report = timeline.scan(changes={"source": "audit-logs"})
    assert sorted(len(finding.changed_by) for finding in report.findings) == [0] * 248 + [1, 1]
    assert len(feed_requests(estate)) == 2


def test_a_project_whose_logs_are_refused_hides_no_others(estate, write, timeline):
    for estate.project in ("alpha", "beta"):
        write(drifted(estate))
    estate.sim.faults.append(Fault("permission-denied", FEEDS["audit-logs"], times=2))
    report = timeline.scan(changes={"source": "audit-logs"})
    assert [finding.changed_by is None for finding in report.findings] == [True, False]
    assert report.feed_reads == {"alpha": False, "beta": True}


def test_a_name_cannot_break_out_of_the_logs_filter(estate, write, timeline):
    drifted(estate, 'a") OR ("\\')
    report = timeline.scan(changes={"source": "audit-logs"})
    assert (len(found(report)), writers(report), report.notes) == (1, (), ())


def test_drift_on_a_boot_disk_names_who_wrote_to_the_disk(estate, timeline, write):
    case = CASES / "boot-disk-label-changed"
    estate.world.update(read_json(case / "world.json"))
    vm, disk = (next(path for path in estate.world if f"/{kind}/" in path) for kind in ("instances", "disks"))
    write(vm, "insert", caller="ci@example.com")
    write(disk)
    assert writers(timeline.scan(case / "terraform.tfstate")) == ["ops@example.com", "ci@example.com"]


def test_switching_to_audit_logs_finds_a_write_that_operations_had_lost(estate, timeline, write):
    write(drifted(estate))
    estate.sim.operations.clear()
    assert writers(timeline.scan(after=timedelta(days=2))) == ()
    assert writers(timeline.scan(changes={"source": "audit-logs"})) == ["ops@example.com"]


def test_logs_that_are_refused_everywhere_are_not_asked_project_by_project(estate, timeline):
    for number in range(40):
        estate.project = f"project-{number}"
        drifted(estate)
    estate.sim.faults.append(Fault("permission-denied", FEEDS["audit-logs"]))
    report = timeline.scan(changes={"source": "audit-logs"})
    assert (len(feed_requests(estate)), set(report.feed_reads.values())) == (17, {False})


@pytest.mark.parametrize(
    "operation", ["createSnapshot", "ScheduledSnapshots", "migrateOnHostMaintenance", "reset", "invalidateCache"]
)
def test_operations_that_leave_their_target_as_it_was_push_out_no_writer(estate, scan, write, operation):
    write(vm := drifted(estate))
    for _ in range(6):
        write(vm, operation, caller="system")
    assert writers(scan()) == ["ops@example.com"]


def test_the_logs_are_searched_by_indexed_fields(estate, write, timeline, monkeypatch):
    filters, parse = [], log_filter.parse
    monkeypatch.setattr(log_filter, "parse", lambda text: filters.append(text) or parse(text))
    write(drifted(estate))
    assert writers(timeline.scan(changes={"source": "audit-logs"})) == ["ops@example.com"]
    log = "projects/acme/logs/cloudaudit.googleapis.com%2F"
    indexed = {f'logName=("{log}activity" OR "{log}system_event")', 'resource.type="gce_instance"'}
    assert indexed | {'resource.labels.project_id="acme"'} <= set(filters[0].splitlines())


def test_the_log_names_of_many_long_project_ids_fit_the_filter(estate, write, timeline):
    for number in range(100):
        estate.project = f"a-project-with-a-long-name-{number:03}"
        write(drifted(estate, f"{'v' * 55}-{number}"))
    assert all(finding.changed_by for finding in timeline.scan(changes={"source": "audit-logs"}).findings)
