"""Scans many small cases of one Terraform type at once."""

from dataclasses import dataclass, field

from driftd.sim import Simulator
from tests.estate import scan
from tests.services.worlds import state_of, with_parents

DRIFT, WIDENED = "attribute-drift", "access-widened"


@dataclass(frozen=True)
class Case:
    """A case has a resource's attributes in state, its body, and the check and fields that should be reported."""

    state: dict
    body: dict
    fields: list = field(default_factory=list)
    check: str = DRIFT

    @property
    def expected(self):
        return [(self.check, self.fields)] if self.fields else []


def scan_objects(folder, objects, bodies, **settings):
    """Scan these pairs of an address and attributes against these bodies, in the project `shop`."""
    state = folder / "terraform.tfstate"
    state.write_text(state_of(objects))
    with Simulator(with_parents(bodies, "shop") | bodies) as sim:
        report = scan(sim.url, [state], **settings)
    assert (report.gaps, sim.secret_reads) == ((), [])
    return report


def scan_cases(folder, type_name, collection, cases, *, has_bare_names=False, others=None, **settings):
    """Give each case a resource of its name in a collection, which is `//HOST/PATH`."""
    paths = {name: f"{collection.split('/', 3)[3]}/{name}" for name in cases}
    objects = [(f"{type_name}.{name}", {"id": paths[name], **case.state}) for name, case in cases.items()]
    bodies = {
        f"{collection}/{name}": {"name": name if has_bare_names else paths[name], **case.body}
        for name, case in cases.items()
    }
    report = scan_objects(folder, objects, bodies | (others or {}), **settings)
    assert report.coverage.compared == {type_name: len(cases)}
    return report


def found(report, name):
    """Return the check and fields of each finding on the object with this name in state."""
    findings = (each for each in report.findings if each.address.partition(".")[2] == name)
    return [(each.check, [change.field for change in each.changes]) for each in findings]
