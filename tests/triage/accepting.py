"""Drift for a test to accept."""

from datetime import timedelta

from driftd.ledger import ignores
from driftd.ledger.database import Database

OFFICE = "203.0.113.0/24"


def drifted_vm(estate, name="vm"):
    vm = estate.vm(name, env="prod")
    estate.world[vm]["labels"] = {"env": "dev"}
    return vm


def firewall(estate, *added_ranges):
    path = estate.of_type("google_compute_firewall", "ssh")
    sets = {"source_ranges": ["10.0.0.0/8"], "target_tags": ["a", "b"], "source_tags": [], "destination_ranges": []}
    traffic = {"allow": [{"protocol": "tcp", "ports": ["22"]}], "deny": []}
    estate.attributes(path).update(sets, **traffic, disabled=False, priority=1000, direction="INGRESS")
    allowed = [{"IPProtocol": "tcp", "ports": ["22"]}]
    estate.world[path].update(sourceRanges=["10.0.0.0/8", *added_ranges], targetTags=["a", "b"], allowed=allowed)
    return path


def ignore(timeline, report, span=timedelta(days=1), note=None):
    """The report's first finding. Returns its ID."""
    finding = report.findings[0]
    ignores.add(Database(timeline.ledger), finding.id, span, note, timeline.now)
    return finding.id
