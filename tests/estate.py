"""Builds a state and a simulated cloud that agree, for a test to pull apart."""

import itertools
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import driftd
from driftd.catalog.registry import TERRAFORM_TYPES

API = "https://www.googleapis.com/compute/v1/"
CASES = Path(__file__).parent / "cases"
ZONE, REGION = "zones/us-central1-a", "regions/us-central1"
OLD = "2020-01-01T00:00:00.000-08:00"
LISTED_TYPES = {name: kind for name, (kind, _) in TERRAFORM_TYPES.items() if kind.is_listed}
"""Those that `Estate.of_type` can make. tests/e2e/test_catalog.py has every type."""
QUICK = {"retries": 2, "backoff": "1ms", "requests_per_minute": 10**7}
DRIFT_ONLY = {"disable": ["code-not-applied"]}
"""The `checks` of a test whose code is only a sketch of its state."""


def found(report):
    return sorted((finding.check, finding.resource.name) for finding in report.findings)


def without_fixes(report):
    """The findings, apart from their `driftd fix` commands, which carry the scan's own flags."""
    return [replace(finding, advice_parts=finding.advice_parts.without_fix()) for finding in report.findings]


def reasons(report):
    return sorted(gap.reason for gap in report.gaps)


def scan(url, states, *, plans=(), now=None, **settings):
    compute = {"endpoint": url, **QUICK, **settings.pop("compute", {})}
    states = [state if isinstance(state, dict) else str(state) for state in states]
    return driftd.scan(driftd.Config(states=states, compute=compute, **settings), plans=list(map(str, plans)), now=now)


def read_json(path):
    return json.loads(path.read_text())


def labelled(**labels):
    """Label attributes as provider 5 and later store them."""
    return {"labels": labels, "terraform_labels": dict(labels), "effective_labels": dict(labels)}


class Estate:
    def __init__(self, simulator, folder):
        self.sim, self.folder, self.project = simulator, folder, "acme"
        self.world = simulator.world
        self.resources = []
        self._ids = itertools.count(7000000000000000001, 100003)

    def live(self, scope, collection, name, **body):
        path = f"projects/{self.project}/{scope}/{collection}/{name}"
        basics = {"name": name, "selfLink": API + path, "id": str(next(self._ids)), "creationTimestamp": OLD}
        self.world[path] = basics | body
        return path

    def declare(self, kind, path, *, mode="managed", instance=None, **attributes):
        name = path.rpartition("/")[2]
        attributes = {"self_link": API + path, "name": name, "project": path.split("/")[1]} | attributes
        entry = {"mode": mode, "type": f"google_compute_{kind}", "name": name}
        self.resources.append(entry | {"instances": [{"attributes": attributes, **(instance or {})}]})
        return path

    def attributes(self, path):
        objects = (item["attributes"] for resource in self.resources for item in resource["instances"])
        return next(attributes for attributes in objects if attributes["self_link"] == API + path)

    def of_type(self, type_name, name="thing", **labels):
        kind, scope = TERRAFORM_TYPES[type_name]
        place = {"zones": ZONE, "regions": REGION, "global": "global"}[scope.type]
        body = {"properties": {"labels": labels}} if kind.name == "instanceTemplates" else {"labels": labels}
        path = self.live(place, kind.collection, name, **body)
        return self.declare(type_name.removeprefix("google_compute_"), path, **labelled(**labels))

    def vm(self, name, **labels):
        return self.of_type("google_compute_instance", name, **labels)

    def template(self, name, *, image=None, scope="global", managed=True, **properties):
        if image:
            properties["disks"] = [{"initializeParams": {"sourceImage": image}}]
        path = self.live(scope, "instanceTemplates", name, properties=properties)
        kind = "instance_template" if scope == "global" else "region_instance_template"
        return self.declare(kind, path) if managed else path

    def pool(self, name, *, managed=True, **body):
        path = self.live(REGION, "targetPools", name, instances=[], **body)
        return self.declare("target_pool", path, instances=[]) if managed else path

    def group(self, name, template, *, pools=(), size=0, scope=REGION, managed=True):
        links = [API + pool for pool in pools]
        versions = [{"instanceTemplate": API + template}]
        path = self.live(scope, "instanceGroupManagers", name, targetPools=links, versions=versions, targetSize=size)
        for number in range(size):
            pairs = {"created-by": path, "instance-template": template}
            items = [{"key": k, "value": v.replace(f"/{self.project}/", "/1234/")} for k, v in pairs.items()]
            vm = self.live(ZONE, "instances", f"{name}-{number}", status="RUNNING", metadata={"items": items})
            for pool in pools:
                self.world[pool]["instances"].append(API + vm)
        if managed:
            kind = "region_instance_group_manager" if scope == REGION else "instance_group_manager"
            self.declare(kind, path, target_pools=list(links), version=[{"instance_template": API + template}])
        return path

    def save(self, name="terraform.tfstate", *, lineage="main", serial=1, resources=None):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        resources = self.resources if resources is None else resources
        path.write_text(json.dumps({"version": 4, "lineage": lineage, "serial": serial, "resources": resources}))
        return path

    def scan(self, *states, **settings):
        return scan(self.sim.url, states or [self.save()], **settings)

    def arguments(self, *states):
        return ["scan", "--endpoint", self.sim.url, *(f"--state={state}" for state in states or [self.save()])]

    def asked(self, fragment):
        return [request for request in self.sim.requests if fragment in request.path]


class Timeline:
    """Scans that share a ledger, on a clock that moves five minutes with each."""

    START = datetime(2026, 6, 1, tzinfo=UTC)

    def __init__(self, estate):
        self.estate, self.ledger, self.now = estate, estate.folder / "ledger" / "ledger.db", self.START

    def scan(self, *states, after=timedelta(minutes=5), **settings):
        self.now += after
        return self.estate.scan(*states, ledger=self.ledger, now=self.now, **settings)

    def statuses(self, *states, **settings):
        return [(finding.check, finding.status) for finding in self.scan(*states, **settings).findings]


def stuck_pool(estate, scope=REGION, size=2):
    """A MIG that is attached to a pool which state no longer lists."""
    pool = estate.pool("lb")
    group = estate.group("web", estate.template("t"), pools=[pool], size=size, scope=scope)
    estate.attributes(group)["target_pools"] = []
    return pool, group


def lock(estate, operation="OperationTypeApply"):
    path = estate.folder / ".terraform.tfstate.lock.info"
    path.write_text(json.dumps({"Operation": operation, "Created": "2999-01-01T00:00:00Z"}))
    return path
