"""Polls, and the partial scans that they start."""

from datetime import timedelta

import pytest

from driftd import Config
from driftd.daemon.watch import polling
from driftd.sim import Fault
from tests.daemon.watch.following import DEV, DRIFT, PROD, following
from tests.estate import API, ZONE, labelled, reasons, stuck_pool
from tests.terraform.backends.servers import Reply, gcs, serving


@pytest.fixture(params=["operations", "audit-logs"])
def source(request):
    return {"source": request.param}


@pytest.fixture
def vm(estate):
    return estate.vm("vm", **PROD)


def test_an_edit_is_found_by_reading_only_its_resource(estate, shop, vm, source):
    estate.vm("other")
    stuck_pool(estate)
    with following(shop, changes=source) as daemon:
        assert (daemon.poll(), daemon.last.partial) == ([], None)
        daemon.edit(vm, labels=DEV)
        assert daemon.poll() == [f"{ZONE}/instances/vm"]
        [finding] = daemon.last.partial.findings
        assert (DRIFT in daemon.statuses, finding.changed_by[0].principal) == (True, "user@example.com")
        assert daemon.poll() == []
        daemon.edit(vm, labels=PROD)
        daemon.poll()
        assert DRIFT not in daemon.statuses
        assert finding.id not in daemon.records


def test_a_deletion_and_a_new_orphan_are_found(estate, shop, vm, source):
    estate.template("kept")
    with following(shop, changes=source) as daemon:
        estate.sim.record(vm, "delete")
        del estate.world[vm]
        estate.sim.record(estate.template("orphan", managed=False), "insert")
        daemon.poll()
        assert daemon.statuses == [("resource-missing", "vm", "open"), ("template-orphaned", "orphan", "open")]


def test_a_burst_is_one_partial_scan_that_lists_instead(estate, shop):
    machines = [estate.vm(f"vm-{number}", **PROD) for number in range(20)]
    with following(shop) as daemon:
        for path in machines * 2:
            daemon.edit(path, labels=DEV)
        assert (daemon.poll(), len(daemon.statuses)) == (["aggregated/instances"], 20)


def test_a_write_to_a_kind_that_no_check_reads_starts_no_scan(estate, shop, vm):
    with following(shop) as daemon:
        estate.sim.record("projects/acme/global/urlMaps/map")
        estate.sim.record("projects/acme/global/neverHeardOfs/thing")
        assert (daemon.poll(), daemon.last.partial) == ([], None)


def test_findings_outside_a_partial_scan_keep_their_status_times_and_grace(estate, shop, vm):
    estate.world[estate.vm("near", **PROD)]["labels"] = DEV
    absorbed = estate.vm("absorbed", **PROD)
    estate.world[absorbed]["labels"] = DEV
    estate.project = "far"
    stuck_pool(estate)
    with following(shop) as daemon:
        estate.attributes(absorbed).update(labelled(**DEV))
        estate.save(serial=2)
        before, records = daemon.scan(), daemon.records
        assert [finding.status for finding in before.findings] == ["open", "absorbed", "open"]
        daemon.edit(vm, labels=DEV)
        daemon.poll()
        assert [f for f in daemon.report.findings if f.resource != vm] == list(before.findings)
        assert records.items() < daemon.records.items()
        assert (daemon.report.started_at, daemon.report.coverage) == (before.started_at, before.coverage)
        assert daemon.report.trend == before.trend


def test_a_finding_never_rests_on_a_kept_answer(estate, shop):
    """The MIG moved to the new template, and that event was lost."""
    group = estate.group("web", estate.template("old"), managed=False)
    with following(shop) as daemon:
        new = estate.template("new", managed=False)
        estate.world[group]["versions"] = [{"instanceTemplate": API + new}]
        estate.sim.record(new, "insert")
        daemon.poll()
        assert daemon.statuses == []


@pytest.mark.parametrize("mishap", ["lost", "repeated", "feed fails", "restart"])
def test_the_next_scheduled_scan_is_right_whatever_the_feed_did(estate, shop, vm, source, mishap):
    with following(shop, changes=source) as daemon:
        daemon.edit(vm, labels=DEV)
        if mishap == "lost":
            estate.sim.operations.clear()
            estate.sim.log_entries.clear()
        elif mishap == "feed fails":
            estate.sim.faults += [Fault("unavailable", "*/operations"), Fault("unavailable", "*entries:list")]
        daemon.poll()
        opened = daemon.timeline.now
        if mishap == "repeated":
            estate.sim.record(vm)
            daemon.poll()
        if mishap != "restart":
            daemon.scan()
    with following(shop, changes=source) as daemon:
        assert (daemon.statuses, daemon.report.complete) == ([DRIFT], True)
        assert (daemon.report.findings[0].first_seen == opened) == (mishap in ("repeated", "restart"))


def test_a_failing_feed_is_a_note_is_asked_less_often_and_loses_nothing(estate, shop, vm, source):
    with following(shop, changes=source) as daemon:
        estate.sim.faults.append(Fault("permission-denied"))
        daemon.edit(vm, labels=DEV)
        asked = [number for number in range(16) if not daemon.poll() and daemon.last.feed_reads]
        assert (asked, daemon.report.complete) == ([0, *range(1, 16, 2)], True)
        assert "may wait for the next scheduled scan" in daemon.report.notes[0]
        estate.sim.faults.clear()
        for _ in range(2):
            daemon.poll()
        assert (daemon.statuses, daemon.report.notes) == ([DRIFT], ())


@pytest.mark.parametrize(("budget", "pages", "requests"), [(600, 1, 12), (600, 4, 12), (20, 1, 6), (20, 3, 6)])
def test_polling_slows_down_for_a_long_feed_or_a_small_budget(estate, shop, vm, budget, pages, requests, monkeypatch):
    """Twelve polls are three minutes, and a tenth of 20 a minute is then six requests."""
    for _ in range(pages):
        estate.sim.record(vm, failed=True)
    estate.sim.page_size = 1
    with following(shop) as daemon:
        config = daemon.scanner.config
        compute = config.compute.model_copy(update={"requests_per_minute": budget})
        monkeypatch.setattr(daemon.scanner, "config", config.model_copy(update={"compute": compute}))
        assert sum(len(daemon.poll()) + len(estate.asked("/operations")) for _ in range(12)) == requests


def test_a_resource_that_cannot_be_read_again_is_a_gap_and_keeps_its_finding(estate, shop, vm):
    estate.world[vm]["labels"] = DEV
    with following(shop) as daemon:
        estate.sim.faults.append(Fault("unavailable", "*/instances*"))
        daemon.edit(vm, labels=PROD)
        daemon.poll()
        assert (daemon.statuses, reasons(daemon.report)) == ([DRIFT], ["api-error"])
        estate.sim.faults.clear()
        estate.sim.record(vm)
        daemon.poll()
        assert (daemon.statuses, reasons(daemon.report)) == ([], [])


@pytest.mark.parametrize("feed", ["operations", "none"])
def test_a_new_version_of_a_state_has_only_its_projects_read_again(estate, shop, vm, feed):
    own, estate.resources, estate.project = estate.resources, [], "far"
    estate.vm("far")
    states = [estate.save(resources=own), estate.save("far.tfstate", lineage="far")]
    with following(shop, states=states, changes={"source": feed}) as daemon:
        own[0]["instances"][0]["attributes"].update(labelled(**DEV))
        estate.save(resources=own, serial=2)
        assert daemon.poll()
        assert (daemon.statuses, estate.asked("far/aggregated/instances")) == ([DRIFT], [])
        assert [state.serial for state in daemon.report.states if state.lineage == "main"] == [2]
        assert daemon.poll() == []


def test_a_state_that_appears_or_goes_bad_is_noticed(estate, shop, vm):
    estate.save()
    with following(shop, states=[estate.folder / "*.tfstate"]) as daemon:
        estate.resources, estate.project = [], "far"
        del estate.world[estate.vm("gone")]
        new = estate.save("far.tfstate", lineage="far")
        daemon.poll()
        assert (daemon.statuses, daemon.follower.projects) == ([("resource-missing", "gone", "open")], {"acme", "far"})
        new.write_text("{")
        daemon.poll()
        daemon.poll()
        assert (len(daemon.statuses), reasons(daemon.report)) == (1, ["state-unreadable"])
        assert (daemon.poll(), daemon.last.partial) == ([], None)
        estate.save("far.tfstate", lineage="far", resources=[], serial=2)
        daemon.poll()
        assert (daemon.statuses, reasons(daemon.report)) == ([("resource-missing", "gone", "absorbed")], [])


def test_members_that_google_is_still_removing_raise_no_alert(estate, shop):
    pool, group = stuck_pool(estate)
    with following(shop) as daemon:
        daemon.edit(group, targetPools=[])
        daemon.poll()
        assert daemon.statuses == [("target-pool-stale-member", "lb", "provisional")]
        estate.world[pool]["instances"] = []
        assert daemon.scan().findings == ()


def test_only_a_scheduled_scan_repairs_and_its_grace_counts_from_the_poll(estate, shop, vm):
    with following(shop, policy={"mode": "enforce"}) as daemon:
        daemon.edit(vm, labels=DEV, labelFingerprint="first")
        daemon.poll()
        daemon.timeline.now += timedelta(hours=1)
        estate.sim.record(vm)
        assert daemon.poll() == [f"{ZONE}/instances/vm"]
        assert (shop.writes, shop.journal()) == ([], [])
        assert [action.result for action in daemon.scan().actions] == ["done"]
        daemon.poll()
        assert daemon.statuses == []


def test_no_orphan_opens_on_a_kept_list(estate, shop):
    """One MIG leaves the template, and the feed does not yet show the other's creation."""
    shared, own = estate.template("shared", managed=False), estate.template("own")
    group = estate.group("old", shared, managed=False)
    with following(shop) as daemon:
        estate.group("new", shared, managed=False)
        daemon.edit(group, versions=[{"instanceTemplate": API + own}])
        daemon.poll()
        assert daemon.statuses == []


@pytest.fixture
def image(estate):
    """In a project with a state of its own, and used in another."""
    estate.project = "images"
    estate.vm("builder")
    path = estate.live("global", "images", "base", status="READY")
    estate.save("images.tfstate", lineage="images")
    estate.resources, estate.project = [], "acme"
    estate.template("t", image=API + path)
    estate.save()
    return path


def test_an_images_deletion_is_found_in_the_projects_that_use_it(estate, shop, image):
    with following(shop, states=[estate.folder]) as daemon:
        estate.sim.record(image, "delete")
        del estate.world[image]
        daemon.poll()
        assert daemon.statuses == [("template-image-missing", "t", "open")]


def test_a_gap_stands_until_its_read_is_made_again(estate, shop, image):
    estate.sim.faults.append(Fault("permission-denied", "*/images/base"))
    with following(shop, states=[estate.folder]) as daemon:
        (estate.folder / "images.tfstate").touch()
        assert daemon.poll()
        assert reasons(daemon.report) == ["permission-denied"]


def test_a_state_that_recovers_is_judged_before_its_gap_goes(estate, shop, vm, monkeypatch):
    own, estate.resources, estate.project = estate.save(), [], "far"
    del estate.world[estate.vm("gone")]
    with following(shop, states=[own, estate.folder / "far.tfstate"]) as daemon:
        estate.save("far.tfstate", lineage="far")
        monkeypatch.setattr(daemon.poller, "changed_states", lambda *_: set())
        estate.sim.record(vm)
        daemon.poll()
        assert (daemon.statuses, daemon.report.gaps) == ([("resource-missing", "gone", "open")], ())


def test_a_failed_download_is_tried_again_by_the_next_poll(estate, shop, vm):
    objects = {"s.tfstate": estate.save().read_bytes()}

    def answer(request):
        return Reply(status=503) if is_down and request.query.get("alt") == "media" else gcs(objects)(request)

    is_down = False
    with serving(answer) as store, pytest.MonkeyPatch.context() as patch:
        patch.setenv("STORAGE_EMULATOR_HOST", store.url)
        with following(shop, states=["gs://b/s.tfstate"]) as daemon:
            objects["s.tfstate"], is_down = estate.save(serial=2).read_bytes(), True
            daemon.poll()
            assert (reasons(daemon.report), daemon.follower.projects) == (["state-unreadable"], {"acme"})
            is_down = False
            daemon.poll()
            assert daemon.report.complete


def test_a_state_file_that_is_deleted_is_a_gap_at_the_next_poll(estate, shop, vm):
    with following(shop) as daemon:
        estate.save().unlink()
        daemon.poll()
        assert reasons(daemon.report) == ["state-unreadable"]
        assert (daemon.poll(), daemon.last.partial) == ([], None)


def test_coverage_and_notes_follow_a_new_version_of_a_state(estate, shop, vm):
    with following(shop, states=[estate.save(serial=5)]) as daemon:
        database = {"mode": "managed", "type": "google_sql_database", "name": "db", "instances": [{"attributes": {}}]}
        estate.save(serial=3, resources=[*estate.resources, database])
        daemon.poll()
        polled, scanned = daemon.report, daemon.scan()
        assert (polled.coverage, polled.notes) == (scanned.coverage, scanned.notes)
        assert (polled.coverage.not_compared, len(polled.notes)) == ({"google_sql_database": 1}, 1)


def test_emptying_one_of_the_named_projects_stops_no_poll(estate, shop, vm):
    own, estate.resources, estate.project = estate.save(), [], "far"
    far = estate.vm("far")
    with following(shop, states=[own, estate.save("far.tfstate", lineage="far")], projects=["acme", "far"]) as daemon:
        del estate.world[far]
        estate.save("far.tfstate", lineage="far", serial=2, resources=[])
        daemon.edit(vm, labels=DEV)
        daemon.poll()
        assert daemon.statuses == [DRIFT]


def test_a_poll_lets_no_untouched_finding_expire(estate, shop, vm):
    estate.world[estate.vm("other", **PROD)]["labels"] = DEV
    with following(shop, retention="1h") as daemon:
        before = daemon.records
        daemon.timeline.now += timedelta(hours=2)
        estate.sim.record(vm)
        daemon.poll()
        assert daemon.records == before


def test_projects_too_many_for_one_poll_take_turns(estate, shop, monkeypatch):
    monkeypatch.setattr(polling, "_MOST_ROUNDS", 1)
    count = Config().compute.concurrency
    for number in range(count + 1):
        estate.project = f"project-{number}"
        estate.vm("vm")
    with following(shop) as daemon:
        asked = [daemon.poll() or set(daemon.last.feed_reads) for _ in range(2)]
        assert (list(map(len, asked)), len(set.union(*asked))) == ([count, count], count + 1)


def test_a_note_on_a_state_goes_when_a_poll_finds_that_it_no_longer_holds(estate, shop):
    with following(shop) as daemon:
        [note] = daemon.report.notes
        assert "holds no existing resources" in note
        estate.vm("first")
        estate.save(serial=2)
        daemon.poll()
        assert daemon.report.notes == ()
