"""What the tests of each service share. A run scans once for all the services that it selects, as with `-k pubsub`."""

import re

import pytest

from driftd.catalog.records import service_records

SERVICES = service_records()
SERVICE_OF = {name: service for service, record in SERVICES.items() for name in record.terraform_types}
each_service = pytest.mark.parametrize("service", SERVICES)


def selected(request):
    """The services that this run tests in the module of a fixture's request."""
    items = (item for item in request.session.items if item.module is request.module and hasattr(item, "callspec"))
    return {item.callspec.params["service"] for item in items if "service" in item.callspec.params}


def service_of(finding):
    if finding.address:
        return SERVICE_OF.get(finding.address.partition(".")[0])
    return next((name for name, record in SERVICES.items() if finding.resource.startswith(f"//{record.host}/")), None)


def fields_of(finding):
    """Without their indices, as the provider's schema has them."""
    return {re.sub(r"\.\d+(?=\.|$)|\[[^]]*\]", "", change.field) for change in finding.changes}


def names(fields, path):
    """Whether one of the fields is the attribute, a block that holds it, or a part of it."""
    return any(f"{path}.".startswith(f"{field}.") or field.startswith(f"{path}.") for field in fields)


def gaps_of(report, service):
    """A gap that names no other service is every service's."""
    others = tuple(f"{name}." for name in SERVICES if name != service)
    return [gap for gap in report.gaps if not (gap.collection or "").startswith(others)]
