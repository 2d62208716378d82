"""The series that alerts are made from. A change of their labels is a new notification."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from driftd import Config
from driftd.ledger import ignores
from driftd.ledger.database import Database
from driftd.report import prometheus
from tests.daemon.test_daemon import monitor
from tests.daemon.test_page import ENFORCE
from tests.daemon.test_polling import edit
from tests.estate import labelled

MINUTE = timedelta(minutes=1)
CRITICAL = {"checks": {"severity": {"label-drift": "critical"}}}


def series(metrics, name="driftd_alert_finding_info"):
    return [s for family in text_string_to_metric_families(metrics.decode()) for s in family.samples if s.name == name]


def times(metrics):
    """Each named resource's `since` and `batch`."""
    return {s.labels["resource"].rpartition("/")[2]: (s.labels["since"], s.labels["batch"]) for s in series(metrics)}


def minutes(report):
    """The same, as minutes past the hour."""
    return {
        name: tuple(int(time[14:16]) for time in pair) for name, pair in times(prometheus.of_report(report)).items()
    }


def drift(estate, name):
    estate.world[path := estate.vm(name, env="prod")]["labels"] = {"env": "dev"}
    return path


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (CRITICAL, {"a": (1, 1), "b": (2, 1), "c": (3, 3), "d": (12, 12)}),
        ({}, {"a": (1, 1), "b": (1, 1), "c": (1, 1), "d": (12, 12)}),
    ],
)
def test_a_batch_takes_what_arises_soon_after_its_first_and_outlasts_it(estate, timeline, settings, expected):
    for name, wait in zip("abcd", (1, 1, 1, 9), strict=True):
        drift(estate, name)
        report = timeline.scan(after=wait * MINUTE, **settings)
    assert minutes(report) == expected

    estate.world[report.findings[0].resource]["labels"] = {"env": "prod"}
    estate.world[report.findings[1].resource]["labels"] = {"env": "changed-again"}
    assert minutes(timeline.scan(**settings)) == {name: expected[name] for name in "bcd"}


def test_a_finding_is_raised_again_only_when_its_urgency_changes(estate, timeline):
    vm = drift(estate, "vm")
    assert minutes(timeline.scan()) == {"vm": (5, 5)}
    assert minutes(timeline.scan(**CRITICAL)) == {"vm": (10, 10)}
    assert minutes(timeline.scan(estate.folder / "missing", **CRITICAL)) == {}
    assert minutes(timeline.scan(**CRITICAL)) == {"vm": (10, 10)}
    estate.attributes(vm).update(labelled(env="dev"))
    assert minutes(timeline.scan(estate.save(serial=2), **CRITICAL)) == {"vm": (10, 10)}
    assert minutes(timeline.scan(estate.save(serial=2))) == {"vm": (30, 30)}
    assert minutes(timeline.scan(estate.save(serial=2), ignore=[{"check": "label-drift"}])) == {}


def test_a_batch_from_the_future_takes_nothing(estate, timeline):
    drift(estate, "a")
    timeline.scan(after=30 * MINUTE)
    drift(estate, "b")
    assert minutes(timeline.scan(after=-20 * MINUTE)) == {"a": (30, 30), "b": (10, 10)}


def test_polls_scans_and_restarts_keep_the_labels_also_of_a_finding_that_an_ignore_let_go(estate):
    vm, other = estate.vm("vm", env="prod"), estate.vm("other", env="prod")
    daemon, ledger = monitor(estate, **CRITICAL), Database(estate.folder / "ledger.db")
    daemon.scan()
    edit(estate, vm)
    daemon.poll()
    [named] = series(daemon.published.metrics)
    ignores.add(ledger, named.labels["id"], timedelta(days=1), None, datetime.now(UTC))
    daemon.poll()
    assert times(daemon.published.metrics) == {}
    ignores.remove(ledger, named.labels["id"])
    daemon.poll()
    raised = times(daemon.published.metrics)["vm"]
    assert all(raised)

    edit(estate, other)
    restarted = monitor(estate, **CRITICAL)
    for each, step in ((restarted, lambda: None), (daemon, daemon.poll), (restarted, restarted.scan)):
        step()
        assert times(each.published.metrics)["vm"] == raised
    assert times(daemon.published.metrics) == times(restarted.published.metrics)


def test_a_new_critical_finding_does_not_wait_for_repairs_and_is_not_raised_again_after_them(estate):
    estate.sim.clock = estate.sim.date = lambda: datetime.now(UTC)
    drift(estate, "repaired")
    del estate.world[estate.vm("gone")]
    daemon, while_writing = monitor(estate, remediation=ENFORCE), []
    estate.sim.on_request = lambda _, path: "setLabels" in path and while_writing.append(daemon.published.metrics)
    daemon.scan()
    assert times(daemon.published.metrics) == {"gone": times(while_writing[0])["gone"]}


def test_an_earlier_ledgers_finding_keeps_its_age_and_the_labels_that_it_alerted_with(estate, timeline):
    drift(estate, "old")
    [before] = timeline.scan().findings
    with closing(sqlite3.connect(timeline.ledger)) as connection, connection:
        connection.execute("UPDATE findings SET record = json_remove(record, '$.finding.raised')")
    drift(estate, "young")
    report = timeline.scan()
    assert report.findings[0].first_seen == before.first_seen
    assert times(prometheus.of_report(report)) == {"old": ("", ""), "young": ("2026-06-01T00:10:00Z",) * 2}


def test_an_alert_counts_all_and_names_its_first_ten(estate, timeline):
    for number in range(10):
        drift(estate, f"z-{number}")
    timeline.scan()
    drift(estate, "a")
    estate.world[estate.vm("only-info")]["labels"] = {"extra": "x"}
    metrics = prometheus.of_report(timeline.scan())
    assert [each.value for each in series(metrics, "driftd_alert_findings")] == [11]
    assert sorted(times(metrics)) == [f"z-{number}" for number in range(10)]


def test_a_name_is_one_line_and_links_to_its_own_shard(estate):
    drift(estate, "vm")
    estate.resources[0]["name"] = "a\nb"
    daemon = monitor(estate, alerts={"page_url": "https://driftd-{shard}.example.com/"})
    daemon.scan()
    [finding], [named] = json.loads(daemon.published.report)["findings"], series(daemon.published.metrics)
    assert named.labels["address"] == r"google_compute_instance.a\nb"
    assert named.labels["link"] == f"https://driftd-0.example.com/?q={finding['id']}#finding-{finding['id']}"


@pytest.mark.parametrize("url", ["example.com", "javascript:x", "https://a:b@c", "https://a/?q", "https://a/|b>"])
def test_a_page_url_that_a_link_cannot_start_with_is_refused(url):
    with pytest.raises(ValueError, match="no user or query"):
        Config(alerts={"page_url": url})
