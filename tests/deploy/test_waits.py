"""The real waits of the daemon, the chart, the rules and the example Alertmanager fit together."""

from datetime import timedelta

import yaml
from pydantic import TypeAdapter

from driftd import Config
from driftd.config.values import Wait
from scripts.generate import ALERTMANAGER, ALERTS, CHART

wait = TypeAdapter(Wait).validate_python

DRIFT = yaml.safe_load(ALERTS.read_text())["groups"][0]
FINDINGS = yaml.safe_load(ALERTMANAGER.read_text())["route"]["routes"][0]["routes"][0]
CRITICAL = FINDINGS["routes"][0]
# Prometheus's default, which is slower than the chart's.
SCRAPE = timedelta(minutes=1)
TO_ALERTMANAGER = SCRAPE + wait(DRIFT["interval"])


def waits(severity):
    """An absorbed warning's alert is left out, since it takes no finding after it has begun."""
    rules = (rule for rule in DRIFT["rules"] if rule["alert"] != "DriftdAbsorbedDrift")
    return [wait(rule["for"]) for rule in rules if rule["labels"]["severity"] == severity]


def test_a_critical_finding_is_sent_within_five_minutes():
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    assert max(wait(values[monitor]["interval"]) for monitor in ("serviceMonitor", "podMonitoring")) <= SCRAPE
    assert TO_ALERTMANAGER + max(waits("critical")) + wait(CRITICAL["group_wait"]) < timedelta(minutes=5)


def test_a_batch_is_whole_when_it_is_sent():
    batches = Config().alerts
    assert batches.critical_batch + TO_ALERTMANAGER <= wait(CRITICAL["group_wait"])
    assert batches.warning_batch + TO_ALERTMANAGER <= wait(FINDINGS["group_wait"])
    assert batches.warning_batch + TO_ALERTMANAGER <= min(waits("warning"))
