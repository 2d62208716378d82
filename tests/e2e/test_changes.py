"""A daemon that follows the change feed, beside real gcloud and real Terraform."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from driftd.sim import Simulator
from driftd.sim.logging.api import LIST_ENTRIES
from tests.e2e.gcloud import Gcloud
from tests.e2e.http_backend import http_backend
from tests.running import daemon_process, events, wait_for

SSH = "projects/acme/global/firewalls/ssh"
FEEDS = ("/aggregated/operations", LIST_ENTRIES)
DEPLOYER, ON_CALL = "terraform@acme.iam.gserviceaccount.com", "on-call@example.com"

FIREWALL = """
terraform {
  required_providers {
    google = { source = "hashicorp/google", version = "7.33.0" }
  }
}

provider "google" {
  project = "acme"
  region  = "us-central1"
  zone    = "us-central1-a"
}

resource "google_compute_network" "main" {
  name                    = "main"
  auto_create_subnetworks = false
}

resource "google_compute_firewall" "ssh" {
  name          = "ssh"
  network       = google_compute_network.main.id
  source_ranges = ["10.0.0.0/8"]
  allow {
    protocol = "tcp"
    ports    = ["22"]
  }
}
"""

RELEASE = """
resource "google_compute_disk" "data" {
  name   = "data"
  size   = 10
  labels = { release = "one" }
}

resource "google_compute_firewall" "one" {
  name          = "web-one"
  network       = google_compute_network.main.id
  source_ranges = ["0.0.0.0/0"]
  allow {
    protocol = "tcp"
    ports    = ["443"]
  }
}
"""


@pytest.fixture
def sim():
    """On the true time, since a write that is a day old is not news to a poll."""
    with Simulator() as simulator:
        simulator.caller = DEPLOYER
        yield simulator


@dataclass(frozen=True)
class Scrape:
    samples: list

    def total(self, name, **labels):
        return sum(each.value for each in self.samples if each.name == name and labels.items() <= each.labels.items())

    def above_zero(self, name, *labels):
        return {
            tuple(each.labels[label] for label in labels) for each in self.samples if each.name == name and each.value
        }

    @property
    def findings(self):
        return self.above_zero("driftd_findings", "check", "status")

    @property
    def gaps(self):
        return {reason for (reason,) in self.above_zero("driftd_scan_gaps", "reason")}

    @property
    def polls(self):
        return self.total("driftd_polls_total")


class Daemon:
    def __init__(self, process, url, log):
        self.process, self.url, self.log = process, url, log
        self.scrapes = []
        """One from the start of each poll, so that each shows what the poll or scan before it left."""

    def scrape(self):
        families = text_string_to_metric_families(requests.get(f"{self.url}/metrics", timeout=30).text)
        return Scrape([sample for family in families for sample in family.samples])

    def on_request(self, _, path):
        if path.endswith(FEEDS):
            self.scrapes.append(self.scrape())

    def until(self, condition):
        """The first scrape from now on that meets it."""
        start = len(self.scrapes)
        return wait_for(lambda: next(filter(condition, self.scrapes[start:]), None))

    def after_a_poll(self):
        """Waits for one that starts after this call."""
        ended = self.scrape().polls
        return self.until(lambda scrape: scrape.polls >= ended + 2)

    def findings(self):
        return requests.get(f"{self.url}/api/v1/report", timeout=30).json()["findings"]

    def logged(self, prefix):
        return [line for line in events(self.log) if line["event"].startswith(prefix)]


@contextmanager
def hourly_daemon(folder, sim, state, source="operations", findings=frozenset()):
    """Yields it once it has scanned, found only these findings, and begun to poll."""
    settings = {
        "states": [str(state)],
        # Polls keep to a tenth of this, so at the default most of them would not ask.
        "compute": {"endpoint": sim.url, "requests_per_minute": 60_000},
        "ledger": "ledger.db",
        "schedule": {"interval": "1h"},
        "changes": {"source": source, "poll": "0.2s", "logging_endpoint": sim.url},
    }
    config, log = folder / "driftd.yaml", folder / "driftd.log"
    config.write_text(json.dumps(settings))
    with daemon_process(log, "serve", "--config", config) as (process, url):
        daemon = Daemon(process, url, log)
        sim.on_request = daemon.on_request
        try:
            first = daemon.until(lambda scrape: scrape.polls)
            assert (first.findings, first.gaps) == (findings, set())
            yield daemon
        except AssertionError as error:
            error.add_note(log.read_text()[-4000:])
            raise
        finally:
            sim.on_request = None


@pytest.mark.parametrize(("source", "tool"), [("operations", None), ("audit-logs", "gcloud")])
def test_a_firewall_opened_with_gcloud_is_reported_with_its_caller_after_one_poll(
    sim, terraform, tmp_path, source, tool
):
    gcloud = Gcloud(sim, tmp_path)
    terraform.write(FIREWALL)
    terraform.init("7.33.0")
    terraform.apply()
    started_after_the_write = []

    with hourly_daemon(tmp_path, sim, terraform.state, source) as daemon:

        def note_the_next_poll(method, path):
            is_open = sim.world[SSH]["sourceRanges"] == ["0.0.0.0/0"]
            daemon.on_request(method, path)
            if is_open and path.endswith(FEEDS):
                started_after_the_write.append(daemon.scrapes[-1].polls)

        sim.on_request, sim.caller = note_the_next_poll, ON_CALL
        gcloud("compute", "firewall-rules", "update", "ssh", "--project=acme", "--source-ranges=0.0.0.0/0")
        last = daemon.after_a_poll()

        after_one_poll = next(scrape for scrape in daemon.scrapes if scrape.polls > started_after_the_write[0])
        assert after_one_poll.findings == last.findings == {("firewall-widened", "open")}
        assert (last.total("driftd_scans_total"), last.gaps) == (1, set())
        [finding] = daemon.findings()
        assert (finding["check"], finding["status"], finding["resource"]) == ("firewall-widened", "open", SSH)
        writes = [(each["principal"], each["operation"], each["tool"]) for each in finding["changed_by"]]
        assert writes == [(ON_CALL, "patch", tool), (DEPLOYER, "insert", tool and "terraform")]
        [line] = daemon.logged("finding")
        assert (line["event"], line["id"]) == ("finding opened", finding["id"])
        assert (line["changed_by"][0]["principal"], line["changed_by"][0]["tool"]) == (ON_CALL, tool)


@pytest.fixture
def state(request, terraform):
    """Where driftd reads the state that Terraform keeps in this backend."""
    if request.param == "local":
        yield terraform.state
        return
    with http_backend() as url:
        addresses = "\n".join(f'{name} = "{url}"' for name in ("address", "lock_address", "unlock_address"))
        (terraform.folder / "backend.tf").write_text(f'terraform {{\nbackend "http" {{\n{addresses}\n}}\n}}\n')
        yield url


@pytest.mark.parametrize(
    ("state", "held_back", "gaps"),
    [
        # The file is written after each resource, so only the unfinished one is sure to differ.
        ("local", {"label-drift"}, {"state-busy"}),
        ("http", {"label-drift", "firewall-widened", "firewall-unmanaged", "resource-missing"}, {"state-busy"}),
    ],
    indirect=["state"],
    ids=["visible lock", "unseen lock"],
)
def test_an_apply_beside_the_polling_daemon_raises_no_alert_and_leaves_nothing_absorbed(
    sim, terraform, tmp_path, state, held_back, gaps
):
    terraform.write(FIREWALL + RELEASE)
    terraform.init("7.33.0")
    terraform.apply()
    terraform.edit('one"', 'two"')
    terraform.edit("size   = 10", "size   = 20")
    terraform.edit('["10.0.0.0/8"]', '["10.0.0.0/8", "35.235.240.0/20"]')
    released, already = threading.Event(), len(sim.requests)

    # A local state lies beside its code, so the daemon sees the edits that wait for the apply.
    waiting = {("code-not-applied", "open")} if state == terraform.state else set()

    with hourly_daemon(tmp_path, sim, state, findings=waiting) as daemon, ThreadPoolExecutor() as pool:
        before = daemon.logged("finding")
        assert len(before) == (4 if waiting else 0)

        def hold_the_resize(method, path):
            """It is the disk's second write, so the new labels are in the cloud and not in state."""
            daemon.on_request(method, path)
            if path.endswith("/resize"):
                released.wait()

        def writes():
            return sorted(each.method for each in sim.requests[already:] if each.is_write)

        sim.on_request = hold_the_resize
        applying = pool.submit(terraform.apply)
        try:
            wait_for(lambda: applying.done() or len(writes()) == 4)
            assert not applying.done(), applying.exception()
            assert writes() == ["DELETE", "PATCH", "POST", "POST"]
            assert daemon.after_a_poll().findings >= {(check, "provisional") for check in held_back}
        finally:
            released.set()
        applying.result()

        # Polls alone clear what they held back.
        polled = daemon.until(lambda scrape: not (scrape.findings or scrape.gaps))
        assert polled.total("driftd_scans_total") == 1
        daemon.process.send_signal(signal.SIGHUP)
        scanned = daemon.until(lambda scrape: scrape.total("driftd_scans_total", result="complete") == 2)
        assert (scanned.findings, scanned.gaps, daemon.findings()) == (set(), set(), [])

        assert {status for scrape in daemon.scrapes for _, status in scrape.findings - waiting} == {"provisional"}
        # An apply that holds findings back is a gap, whose alert waits for two hours.
        assert {reason for scrape in daemon.scrapes for reason in scrape.gaps} == gaps
        assert scanned.total("driftd_partial_scans_total", result="failed") == 0
        # The apply ends the findings of its edits, and opens none.
        since = daemon.logged("finding")[len(before) :]
        assert sorted((line["event"], line["id"]) for line in since) == sorted(
            ("finding ended", line["id"]) for line in before
        )
