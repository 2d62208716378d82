"""Every type beside Compute, as the real provider records it from bodies that have every field."""

import itertools
import json
from dataclasses import dataclass
from functools import cached_property

import pytest

from driftd.catalog.records import facts_of, kind_records
from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.catalog.tree import LeftOut, walk
from driftd.sim import Simulator
from scripts.generate.catalog.probe import NEWEST
from scripts.generate.catalog.services.probe import probe
from tests.e2e.edits import edited
from tests.estate import scan
from tests.services.slices import SERVICE_OF, each_service, fields_of, gaps_of, names, selected, service_of
from tests.services.worlds import NUMBER, state_of, with_parents

pytestmark = [each_service, pytest.mark.xdist_group("beside-compute")]

# Made-up bodies have labels and grants that no configuration has.
CHECKS = {"disable": ["*-unmanaged"]}
# With a value in one of these, a body is that of a deleted resource.
TOMBSTONES = ("deleted", "deleteTime")


@dataclass(frozen=True)
class Pair:
    """A body, and the state that the provider wrote of it. Each pair has a name of its own."""

    type: str
    name: str
    key: str
    body: dict
    attributes: dict

    @classmethod
    def of(cls, sample, attributes):
        [(key, body)] = sample.in_cloud.items()
        body = {field: value for field, value in body.items() if field not in TOMBSTONES}
        attributes = attributes | ({"deleted": False} if "deleted" in attributes else {})
        if sample.type.name == "google_service_account_key":
            # Terraform cannot declare a disabled key, so one is always drift.
            body.pop("disabled", None)
        # The provider copies these from the body to state, and driftd finds the resource by them.
        real = {"project": "probe", "instance": "instance", "email": sample.name}
        real |= {"location": sample.variables["location"]} if "location" in sample.variables else {}
        for field, value in real.items():
            if isinstance(made_up := attributes.get(field), str) and made_up != value:
                body, attributes = replaced((body, attributes), json.dumps(made_up), json.dumps(value))
        if "projectNumber" in body and sample.type.name != "google_project":
            body, attributes = body | {"projectNumber": NUMBER}, attributes | {"project_number": int(NUMBER)}
        return cls(sample.type.name, sample.name, key, body, attributes)

    @property
    def address(self):
        return f"{self.type}.{self.name}"

    def with_other_value(self, api_path, number):
        """A copy whose body alone differs at this path, or `None` if the body has nothing there."""
        try:
            body = edited(self.body, api_path)
        except KeyError:
            return None
        parts = (self.name, self.key, body, self.attributes)
        return Pair(self.type, *replaced(parts, self.name, f"{self.name}-{number}"))


def replaced(values, old, new):
    return json.loads(json.dumps(values).replace(old, new))


def compared_fields(type_name):
    """Yield each attribute that the generator found in the API and that is not left out, with its path there."""
    kinds = kind_records(SERVICE_OF[type_name])
    kind = next(name for name, each in kinds.items() if type_name in each.terraform_types)
    left_out = [path for path, entry in walk(TERRAFORM_TYPES[type_name][0].attributes) if isinstance(entry, LeftOut)]
    for path, fact in facts_of(kind).items():
        is_value = fact.api and not fact.retired and fact.type not in ("block", "list", "set")
        if is_value and not any(f"{path}.".startswith(f"{each}.") for each in left_out):
            yield path, fact.api


class Probed:
    def __init__(self, folder, services):
        self.folder = folder
        self.pairs = {}
        for name, reading in probe(NEWEST, folder, services).readings.items():
            full, _, *coded = map(Pair.of, reading.samples, reading.states)
            # The bare body lacks what Google always gives, so it says nothing of false findings.
            self.pairs[name] = [full, *coded]

    def scan(self, pairs, *, gone=False):
        state = self.folder / "probed.tfstate"
        state.write_text(state_of((pair.address, pair.attributes) for pair in pairs))
        bodies = {pair.key: pair.body for pair in pairs}
        world = {key: body for key, body in with_parents(bodies).items() if not (gone and key in bodies)}
        with Simulator(world) as sim:
            report = scan(sim.url, [state], checks=CHECKS)
        assert sim.secret_reads == []
        return report

    def types_of(self, service):
        return {name: pairs for name, pairs in self.pairs.items() if SERVICE_OF[name] == service}

    @cached_property
    def same(self):
        return self.scan([pair for pairs in self.pairs.values() for pair in pairs])

    def unnamed(self, fields):
        """Give each field a resource of its own, so that one scan tries them all.

        Some fields show only beside a flag that is false, so those that are left are tried in the next body.
        """
        left, numbers = list(fields), itertools.count()
        for turn in range(max(map(len, self.pairs.values()))):
            tried = {
                (name, path): pair
                for name, path, api_path in left
                for base in self.pairs[name][turn : turn + 1]
                if (pair := base.with_other_value(api_path, next(numbers)))
            }
            findings = self.scan(tried.values()).findings if tried else ()
            named = {key for key, pair in tried.items() for each in findings if is_about(each, pair, key[1])}
            left = [field for field in left if field[:2] not in named]
        return [field[:2] for field in left]


def is_about(finding, pair, path):
    return finding.address == pair.address and names(fields_of(finding), path)


@pytest.fixture(scope="module")
def probed(request, tmp_path_factory):
    return Probed(tmp_path_factory.mktemp("probe"), selected(request))


def test_state_that_the_provider_wrote_gives_no_finding_against_the_same_body(probed, service):
    report, types = probed.same, probed.types_of(service)

    assert gaps_of(report, service) == []
    assert [(each.address, each.check, each.changes) for each in report.findings if service_of(each) == service] == []
    assert {name: report.coverage.compared.get(name) for name in types} == {n: len(each) for n, each in types.items()}


def test_each_compared_field_that_is_changed_alone_is_named(probed, service):
    types = probed.types_of(service)
    fields = [(name, *field) for name in types for field in compared_fields(name)]

    assert types
    assert probed.unnamed(fields) == []


def test_every_type_is_missed_when_it_is_gone(probed, service):
    # Resource Manager answers for a project that is gone as it does for one that is forbidden.
    pairs = [each[0] for name, each in probed.types_of(service).items() if name != "google_project"]
    if service == "projects":
        assert not probed.scan(probed.pairs["google_project"][:1], gone=True).coverage.compared
        return

    report = probed.scan(pairs, gone=True)

    assert report.gaps == ()
    assert {(f.address, f.check) for f in report.findings} == {(pair.address, "resource-missing") for pair in pairs}
