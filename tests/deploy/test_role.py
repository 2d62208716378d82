"""The module's read role holds what a scan asks for: no less, and no more."""

import json

from driftd.catalog import TERRAFORM_TYPES
from driftd.gce.calls import Caller
from scripts.generate.role import READ_PERMISSIONS
from tests.estate import API


def test_the_role_is_exactly_the_permissions_of_the_calls_that_a_scan_makes(estate, monkeypatch):
    needed, make = set(), Caller.make

    def recording(caller, call, decode):
        needed.add(call.subject.permission)
        return make(caller, call, decode)

    monkeypatch.setattr(Caller, "make", recording)
    # A resource that has gone is listed, then fetched to make sure.
    for number, type_name in enumerate(TERRAFORM_TYPES):
        del estate.world[estate.of_type(type_name, f"gone-{number}")]
    estate.template("orphan", managed=False)
    template = estate.template("web", image="projects/acme/global/images/family/web")
    estate.world[estate.group("web", template, size=1)]["targetPools"] = [API + estate.pool("legacy")]

    assert estate.scan(checks={"enable": ["*"]}).complete
    assert needed == set(json.loads(READ_PERMISSIONS.read_text()))
