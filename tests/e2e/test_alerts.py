"""From a change in the cloud to a webhook, through the daemon, Prometheus and Alertmanager."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import requests

from driftd.sim import Fault
from scripts.generate import ALERTS, DASHBOARD
from tests.e2e.background import on_path, run
from tests.e2e.monitoring import RULES, daemon, monitoring
from tests.estate import API

ESTATE = """
terraform {
  required_providers {
    google = { source = "hashicorp/google", version = "7.33.0" }
  }
}

provider "google" {
  project = "acme"
  zone    = "us-central1-a"
}

resource "google_compute_disk" "data" {
  name   = "data"
  size   = 10
  labels = { release = "one" }
}

resource "google_compute_instance_template" "web" {
  name_prefix  = "web-"
  machine_type = "e2-small"
  labels       = { release = "one" }
  disk {
    source_image = "projects/debian-cloud/global/images/family/debian-12"
  }
  network_interface {
    network = "default"
  }
  lifecycle {
    create_before_destroy = true
  }
}
"""


def hurried(rules):
    """Seconds for minutes, with the wait still longer than the range. test_alerts_rules.py holds the real times."""
    return rules.replace("[5m]", "[5s]").replace("for: 15m", "for: 7s").replace("for: 1m", "for: 1s")


def empty_panels(watch):
    panels = json.loads(DASHBOARD.read_text())["panels"]
    queries = [(panel["title"], target["expr"]) for panel in panels for target in panel["targets"]]
    return {title for title, query in queries if not watch.query(re.sub(r"\$\w+", ".*", query))}


def test_a_pool_alert_is_delivered_outlasts_an_outage_and_resolves_after_the_detach(estate, tmp_path, monkeypatch):
    pool, group = estate.pool("legacy"), estate.group("web", estate.template("web"))
    contested = estate.group("api", estate.template("api"))
    # The daemon is denied the repair of web, so that drift stands.
    policy = {"mode": "enforce", "actions": ["detach-pool"], "match": ["*"], "grace": "0s"}
    monkeypatch.setenv("DRIFTD_REMEDIATION", json.dumps(policy))
    estate.sim.faults.append(Fault("permission-denied", path="*/web/setTargetPools"))
    with (
        daemon(tmp_path, estate.save(), estate.sim) as address,
        monitoring(tmp_path, address, hurried(RULES)) as watch,
    ):
        assert watch.query("driftd_findings > 0") == []
        estate.world[group]["targetPools"] = [API + pool]
        for times in (1, 2, 3):
            estate.world[contested]["targetPools"] = [API + pool]
            watch.until(lambda times=times: watch.query(f'driftd_remediations_total{{result="done"}} == {times}'))

        def of_web(status):
            alerts = watch.delivered("DriftdPoolDrift", status)
            return [each for each in alerts if group in each["annotations"]["description"]]

        [alert, *_] = watch.until(lambda: of_web("firing"))
        since = alert["labels"]["since"]
        assert alert["receiver"] == "pools"
        assert alert["labels"] == {
            "alertname": "DriftdPoolDrift",
            "check": "target-pool-still-attached",
            "job": "driftd",
            "project": "acme",
            "severity": "critical",
            "since": since,
            "batch": since,
        }
        assert alert["annotations"]["summary"] == "Target pools in acme differ from Terraform state."
        for name in ("DriftdRepairFailed", "DriftdRepairRecurring"):
            [alert, *_] = watch.until(lambda name=name: watch.delivered(name, "firing"))
            assert alert["labels"]["action"] == "detach-pool"
        watch.until(lambda: watch.query('driftd_last_scan_remediations{guard="unattended"}'))
        empty_with_a_finding = empty_panels(watch)

        estate.sim.faults.append(Fault("unavailable"))
        # This alert waits for longer than the pool's range, so by then the range alone cannot be holding it.
        watch.until(lambda: watch.delivered("DriftdScansIncomplete", "firing"))
        assert watch.query('ALERTS{alertname="DriftdPoolDrift", alertstate="firing"}')
        assert of_web("resolved") == []

        # There has now been a finding and a gap, so every metric has had a series.
        run(on_path("promtool"), "check", "metrics", input=requests.get(f"http://{address}/metrics", timeout=30).text)
        for name in set(re.findall(r"driftd_\w+", ALERTS.read_text() + DASHBOARD.read_text())):
            assert watch.query(f"last_over_time({name}[1h])"), name
        assert empty_panels(watch) & empty_with_a_finding == set()

        estate.world[group]["targetPools"] = []
        estate.sim.faults.clear()
        watch.until(lambda: of_web("resolved"))
        watch.until(lambda: watch.delivered("DriftdScansIncomplete", "resolved"))
        assert {each["labels"]["alertname"] for each in watch.received} == {
            "DriftdPoolDrift",
            "DriftdRepairFailed",
            "DriftdRepairRecurring",
            "DriftdScansIncomplete",
        }


def test_an_ordinary_apply_beside_the_daemon_fires_no_alert(sim, terraform, tmp_path):
    network = "projects/acme/global/networks/default"
    sim.world[network] = {"name": "default", "selfLink": API + network}
    terraform.write(ESTATE)
    terraform.init("7.33.0")
    terraform.apply()
    terraform.edit('"one"', '"two"')
    written, seen = set(), threading.Event()

    def slow_apply(method, path):
        """Keeps Terraform from reading back its writes, so the cloud is ahead of state until the daemon has looked."""
        collection = re.search(r"/(operations|disks|instanceTemplates)\b", path)
        if not collection or "/aggregated/" in path:
            return
        if method == "POST":
            written.update((collection[1], "operations"))
        elif collection[1] in written:
            seen.wait()

    with (
        daemon(tmp_path, terraform.state, sim) as address,
        monitoring(tmp_path, address, RULES) as watch,
        ThreadPoolExecutor() as pool,
    ):
        sim.on_request = slow_apply
        applying = pool.submit(terraform.apply)
        try:
            watch.until(lambda: applying.done() or watch.query('driftd_findings{status="provisional"} > 0'))
            watch.until(lambda: applying.done() or watch.query('ALERTS{alertname="DriftdStateStuck"}'))
            assert not applying.done(), applying.exception()
        finally:
            seen.set()
        applying.result()
        watch.until(lambda: not watch.query("driftd_scan_gaps or (driftd_findings > 0)"))

        # The edit itself was reported while it waited for its apply, at a severity that has no alert.
        firm = watch.query('max_over_time(driftd_findings{status!="provisional"}[1h]) > 0')
        assert [(each["check"], each["severity"], each["status"]) for each in firm] == [
            ("code-not-applied", "info", "open")
        ]
        # No drift alert even began its wait, so no length of apply could fire one.
        begun = watch.query('last_over_time(ALERTS{alertname!="DriftdAbsent"}[1h])')
        assert [(each["alertname"], each["alertstate"]) for each in begun] == [("DriftdStateStuck", "pending")]
        assert watch.received == []
