"""The configuration in `estate/`, applied by one version of the provider, and able to return to that moment."""

import copy
import itertools
import json
import shutil
from collections import defaultdict
from contextlib import contextmanager
from functools import cached_property

from driftd.model.refs import parse_link
from tests import estate
from tests.e2e.edits import edits_of, grafts
from tests.e2e.oracle import CheckedTerraform
from tests.e2e.provider_schema import schemas_of
from tests.e2e.terraform import ESTATE

CHECKS = ("attribute-drift", "firewall-widened")


class Applied:
    def __init__(self, sim, root, version):
        self.sim, self.version = sim, version
        self.terraform = CheckedTerraform(sim, root)
        for file in [*ESTATE.glob("*.tf"), *ESTATE.glob(f"{version}/*.tf")]:
            shutil.copy(file, self.terraform.folder)
        self.terraform.init(version)
        self.terraform.apply()
        self.schemas = schemas_of(self.terraform)
        self.world, self.grouped = copy.deepcopy((sim.world, sim.grouped))
        self.state = self.terraform.state.read_text()
        self.objects = {
            parse_link(each["attributes"]["id"]): (resource["type"], resource["name"], each["attributes"])
            for resource in json.loads(self.state)["resources"]
            for each in resource["instances"]
            if resource["type"] in estate.LISTED_TYPES
        }
        self.types = {name for name, *_ in self.objects.values()}

    def restore(self):
        self.sim.world, self.sim.grouped = json.loads(json.dumps(self.world)), copy.deepcopy(self.grouped)
        self.terraform.state.write_text(self.state)
        (self.terraform.folder / "imports.tf").unlink(missing_ok=True)

    def findings(self, **settings):
        report = estate.scan(self.sim.url, [self.terraform.state], **settings)
        assert report.gaps == ()
        return report.findings

    @contextmanager
    def editing_state(self):
        state = json.loads(self.state)
        yield [each for resource in state["resources"] for each in resource["instances"]]
        self.terraform.state.write_text(json.dumps(state))

    def report_of_plan(self):
        """From the last plan that was made."""
        report = estate.scan(self.sim.url, [], plans=[self.terraform.folder / "plan.json"])
        assert (report.gaps, report.coverage.not_compared) == ((), {})
        return report

    def changes(self):
        return {(f.resource, change.field) for f in self.findings() for change in f.changes}

    def edits(self, ref):
        """Of each value that a resource has, and of each that it lacks but a resource of its type has."""
        body, type_name = self.world[ref], self.objects[ref][0]
        donors = [self.world[each] for each, (name, *_) in self.objects.items() if name == type_name]
        added = {edit.path: edit for donor in donors for edit in grafts(ref, body, donor)}
        return [*edits_of(ref, body), *added.values()]

    @cached_property
    def named(self):
        """For each edit, the fields that driftd names, or None if it is silent. A scan tries one on every resource."""
        results = []
        for batch in itertools.zip_longest(*(self.edits(ref) for ref in self.objects)):
            self.restore()
            for edit in filter(None, batch):
                edit.apply(self.sim.world)
            fields = defaultdict(set)
            for finding in self.findings():
                fields[finding.resource] |= {change.field for change in finding.changes if finding.check in CHECKS}
            results += [(edit, fields.get(edit.resource)) for edit in filter(None, batch)]
        self.restore()
        return results
