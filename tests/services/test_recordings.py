"""Recorded bodies of the real APIs, against the state that the provider wrote of them. They are in DRIFTD_CORPUS.

A recorded change that is no drift has a row in churn/SERVICE.toml.
"""

import os
import tomllib
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

from driftd.catalog.records import kind_records
from driftd.sim import Simulator
from tests.estate import read_json, scan
from tests.services.slices import SERVICE_OF, each_service, fields_of, gaps_of, names, selected, service_of

pytestmark = [each_service, pytest.mark.xdist_group("recordings")]

# These are about what is in no state.
UNMANAGED = ("grant-unmanaged", "resource-unmanaged")
# A computed attribute is no drift, but for these.
COMPUTED = {"effective_annotations": "annotations", "effective_taints": "taint"}


@dataclass(frozen=True)
class Recorded:
    """One change in a recording. Its field is an attribute, or else `missing` or `added`."""

    folder: str
    type: str
    field: str
    key: str


class Recordings:
    def __init__(self, root, services):
        self.root = root
        every = {path.parent.name: read_json(path) for path in sorted(root.glob("*/expected.json"))}
        self.expected = {name: each for name, each in every.items() if services & {*map(SERVICE_OF.get, each["types"])}}
        self.requests, self.secret_reads = [], []

    def _scan(self, folders, world_name, check):
        world = {}
        for folder in (self.root / name for name in folders):
            world |= read_json(path if (path := folder / world_name).exists() else folder / "world.json")
        with Simulator(world) as sim:
            report = scan(sim.url, [self.state(name) for name in folders], checks={"enable": [check]})
        self.requests += sim.requests
        self.secret_reads += sim.secret_reads
        return report

    def state(self, folder):
        return str(self.root / folder / "terraform.tfstate")

    @cached_property
    def before(self):
        return self._scan(self.expected, "world.json", "label-unmanaged")

    @cached_property
    def after(self):
        folders = [name for name in self.expected if (self.root / name / "world-after.json").exists()]
        return self._scan(folders or self.expected, "world-after.json", "label-unmanaged")

    @cached_property
    def with_unmanaged(self):
        """Of the few recordings that need it, since this check lists everything in a project."""
        folders = [name for name, each in self.expected.items() if each.get("added")]
        return self._scan(folders, "world-after.json", "resource-unmanaged")

    @cached_property
    def found_after(self):
        """The findings after the changes, by the key of the resource in state."""
        found = defaultdict(list)
        for finding in self.after.findings:
            if finding.check not in UNMANAGED:
                keys = self.expected[Path(finding.source).parent.name]["resources"] if finding.source else {}
                found[keys.get(finding.address, str(finding.resource))].append(finding)
        return found

    def changes(self, service):
        for folder, expected in self.expected.items():
            for address, key in expected["resources"].items():
                if SERVICE_OF[type_name := address.partition(".")[0]] != service:
                    continue
                fields = [*expected.get("changed_paths", {}).get(key, ())]
                fields += (f for f in expected.get("computed_only", {}).get(key, ()) if f.split(".")[-1] in COMPUTED)
                fields += ["missing"] if key in expected.get("missing", ()) else []
                yield from (Recorded(folder, type_name, field, key) for field in fields)
            for key in expected.get("added", ()):
                policy = key.partition("/iamPolicy")[0] + "/iamPolicy"
                address = next(name for name, each in expected["resources"].items() if each.startswith(policy))
                if SERVICE_OF[type_name := address.partition(".")[0]] == service:
                    yield Recorded(folder, type_name, "added", key)

    def is_named(self, change):
        findings, field = self.found_after.get(change.key, []), change.field
        if field == "added":
            parent, _, grant = change.key.partition("/iamPolicy/")
            unmanaged = (f for f in self.with_unmanaged.findings if f.check in UNMANAGED)
            member = grant.rpartition("/")[2]
            return any(f.resource.startswith(parent) and member in f"{f.resource} {f.changes}" for f in unmanaged)
        if field == "missing":
            return any(finding.check == "resource-missing" for finding in findings)
        fields = {each for finding in findings for each in fields_of(finding)}
        if field == "policy_data":
            return bool(fields)
        # A node pool is in state twice, and one finding is enough.
        for key, below in self.found_after.items():
            if key.startswith(f"{change.key}/nodePools/"):
                fields |= {f"node_pool.{each}" for finding in below for each in fields_of(finding)}
        above, dot, last = field.rpartition(".")
        is_labels = field in ("effective_labels", labels_attribute(change.type))
        return any(
            names(fields, each) for each in (field, above + dot + COMPUTED.get(last, last), is_labels and "labels")
        )


def labels_attribute(type_name):
    kinds = kind_records(SERVICE_OF[type_name]).values()
    return next((kind.labels_attribute for kind in kinds if type_name in kind.terraform_types), None)


def churn(service):
    path = Path(__file__).parent / "churn" / f"{service}.toml"
    return tomllib.loads(path.read_text())["churn"] if path.exists() else []


def excuses(row, change):
    is_same = (row["type"], row["field"]) == (change.type, change.field)
    return bool(row["reason"]) and is_same and change.folder in row.get("folders", [change.folder])


def shown(findings):
    return [(Path(each.source or "").parent.name, each.address, each.check, each.changes) for each in findings]


@pytest.fixture(scope="module")
def recordings(request):
    if not os.environ.get("DRIFTD_CORPUS"):
        pytest.skip("DRIFTD_CORPUS does not name the folder of public recordings")
    return Recordings(Path(os.environ["DRIFTD_CORPUS"]) / "services", selected(request))


def test_every_resource_is_compared(recordings, service):
    types = Counter(name.partition(".")[0] for each in recordings.expected.values() for name in each["resources"])
    wanted = {name: count for name, count in types.items() if SERVICE_OF[name] == service}
    coverage = recordings.before.coverage

    assert gaps_of(recordings.before, service) == []
    assert wanted
    assert [name for name in wanted if name in coverage.not_compared] == []
    assert [name for name, count in wanted.items() if coverage.compared.get(name, 0) < count] == []


def test_no_recording_has_a_false_finding(recordings, service):
    assert shown(f for f in recordings.before.findings if service_of(f) == service and f.check not in UNMANAGED) == []


def test_every_recorded_change_is_named_or_is_churn(recordings, service):
    unnamed = [change for change in recordings.changes(service) if not recordings.is_named(change)]
    rows = churn(service)

    assert [change for change in unnamed if not any(excuses(row, change) for row in rows)] == []
    assert [row for row in rows if not any(excuses(row, change) for change in unnamed)] == [], "these rows are stale"


def test_what_did_not_change_has_no_finding_afterwards(recordings, service):
    changed = {change.key for change in recordings.changes(service)}
    others = (each for key, findings in recordings.found_after.items() if key not in changed for each in findings)

    assert gaps_of(recordings.after, service) == []
    assert shown(finding for finding in others if service_of(finding) == service) == []


def test_nothing_is_written_and_no_secret_is_asked_for(recordings, service):
    assert service in map(SERVICE_OF.get, recordings.before.coverage.compared)
    assert [request.path for request in recordings.requests if request.is_write] == []
    assert [request.path for request in recordings.secret_reads] == []
