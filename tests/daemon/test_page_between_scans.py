"""What polls do to the page, under each change feed."""

from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest

from driftd.daemon.watch.partial import PartialScans
from driftd.engine import states
from driftd.sim import Fault
from tests.daemon.test_daemon import monitor
from tests.daemon.test_page import page, reported
from tests.daemon.test_polling import edit, samples
from tests.estate import labelled
from tests.report.test_html import listed


@pytest.fixture(params=["operations", "audit-logs"])
def source(request):
    return request.param


@pytest.fixture
def vms(estate):
    return [estate.vm(f"vm-{number}", env="prod") for number in range(4)]


@pytest.fixture
def daemon(estate, vms, source):
    (daemon := monitor(estate, changes={"source": source})).scan()
    return daemon


def scans(daemon):
    return sum(number for key, number in samples(daemon).items() if key[0] == "driftd_scans_total")


def doubts(daemon):
    return page(daemon).one("#doubts").text


def plotted(daemon):
    return page(daemon).one("#trend").all("svg")[0].attributes["aria-label"]


def test_a_mass_edit_and_its_repair_show_with_their_writer_and_in_the_plot(estate, vms, daemon, source):
    for vm in vms:
        edit(estate, vm, caller="ann@example.com", agent="google-cloud-sdk gcloud/500.0.0")
    daemon.poll()
    how = "setLabels, with gcloud" if source == "audit-logs" else "setLabels"
    assert (listed(page(daemon)), "and 4 now" in plotted(daemon)) == (["4"], True)
    assert f"last written by ann@example.com ({how})" in page(daemon).one(".edit").text

    for vm in vms[1:]:
        edit(estate, vm, "prod")
    daemon.poll()
    assert (listed(page(daemon)), "4 at most and 1 now" in plotted(daemon)) == (["vm-0"], True)
    assert (len(page(daemon).one("#ended").all("li")), scans(daemon)) == (3, 1)


def test_the_plot_keeps_the_time_of_an_edit_when_the_page_changes_for_another_reason(estate, vms, daemon):
    def drawn_to():
        return [time.attributes["datetime"] for time in page(daemon).one("#trend").all("time")][-1]

    edit(estate, vms[0])
    daemon.poll()
    edited_at = drawn_to()
    estate.sim.faults.append(Fault("unavailable"))
    with patch("driftd.daemon.monitor.datetime") as clock:
        clock.now.return_value = datetime.now(UTC) + timedelta(seconds=15)
        daemon.poll()
    assert doubts(daemon).startswith("Polls are failing")
    assert drawn_to() == edited_at


def test_failing_polls_raise_a_banner_and_a_scan_follows_when_they_work_again(estate, vms, daemon):
    estate.sim.faults.append(Fault("unavailable"))
    daemon.poll()
    verdict = page(daemon).one("#verdict")
    assert doubts(daemon).startswith("Polls are failing")
    assert ("project acme" in verdict.text, "Complete" in verdict.text, ".clean" in verdict.names()) == (
        True,
        False,
        False,
    )

    for step in (daemon.poll, daemon.scan, daemon.poll, daemon.poll, daemon.poll):
        step()
    estate.world[vms[0]]["labels"] = {}
    estate.sim.faults.clear()
    daemon.poll()
    daemon.poll()
    assert (doubts(daemon), listed(page(daemon)), reported(daemon)["complete"], scans(daemon)) == (
        "",
        ["vm-0"],
        True,
        3,
    )


def test_an_outage_that_spares_the_feed_is_scanned_again_less_and_less_often(estate, daemon):
    estate.sim.faults.append(Fault("unavailable", "*/instances"))
    daemon.scan()
    totals = [daemon.poll() or scans(daemon) for _ in range(7)]
    assert totals == [3, 3, 4, 4, 4, 4, 5]


def test_a_denied_read_is_no_outage(estate, daemon):
    estate.sim.faults.append(Fault("permission-denied", "*/instances"))
    daemon.scan()
    daemon.poll()
    assert (scans(daemon), doubts(daemon).startswith("The scan was incomplete")) == (2, True)


def test_a_state_that_stops_answering_raises_the_banner(daemon, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(states, "run_per_server", lambda _, jobs, __, late: {job: late(job) for job in jobs})
        daemon.poll()
    assert "1 state could not be checked for changes" in page(daemon).one("#verdict").text
    daemon.poll()
    assert doubts(daemon) == ""


def test_a_scan_makes_up_for_a_partial_one_that_failed(estate, vms, daemon, monkeypatch):
    edit(estate, vms[0])
    with monkeypatch.context() as patch:
        patch.setattr(PartialScans, "run", lambda *_: 1 / 0)
        daemon.poll()
    assert doubts(daemon).startswith("Polls are failing")
    daemon.poll()
    assert (doubts(daemon), listed(page(daemon))) == ("", ["vm-0"])


def test_the_copied_ack_ends_the_card_at_the_next_poll_and_can_be_run_twice(estate, vms, daemon, driftd):
    edit(estate, vms[0])
    daemon.poll()
    estate.attributes(vms[0]).update(labelled(env="dev"))
    estate.save(serial=2)
    daemon.poll()
    _, *ack = page(daemon).one("article").all("pre")[-1].text.split()
    assert [driftd(*ack).code for _ in range(2)] == [0, 0]
    daemon.poll()
    assert (listed(page(daemon)), reported(daemon)["findings"], scans(daemon)) == ([], [], 1)
    assert "acknowledged" in page(daemon).one("#ended").text
    assert "This finding was acknowledged" in page(daemon, q=ack[1]).one("article").text


def test_acknowledging_a_lost_ledger_ends_its_banner_at_the_next_poll(estate, daemon, driftd):
    (ledger := estate.folder / "ledger.db").unlink()
    daemon.poll()
    assert doubts(daemon).startswith("The ledger was lost")
    assert driftd("ack", "ledger", "--ledger", ledger).code == 0
    daemon.poll()
    assert (doubts(daemon), reported(daemon)["notes"]) == ("", [])
