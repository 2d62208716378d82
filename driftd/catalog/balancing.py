"""Health checks and backend services."""

from driftd.catalog.attributes import balancing
from driftd.catalog.common import numeric_id
from driftd.catalog.entry import Kind, Scope
from driftd.catalog.services import SERVICE_MARKS
from driftd.model.refs import GLOBAL, REGIONS

HEALTH_CHECKS = Kind(
    name="healthChecks",
    noun="health check",
    argument="health_check",
    scopes=(
        Scope(GLOBAL, "HealthChecks", ("google_compute_health_check",)),
        Scope(REGIONS, "RegionHealthChecks", ("google_compute_region_health_check",), "regionHealthChecks"),
    ),
    fields=(numeric_id("health_check_id"), *SERVICE_MARKS),
    attributes=balancing.HEALTH_CHECK,
)

HTTP_HEALTH_CHECKS = Kind(
    name="httpHealthChecks",
    noun="legacy health check",
    argument="http_health_check",
    scopes=(Scope(GLOBAL, None, ("google_compute_http_health_check",)),),
    fields=(numeric_id(), *SERVICE_MARKS),
    attributes=balancing.legacy_health_check(80),
)

HTTPS_HEALTH_CHECKS = Kind(
    name="httpsHealthChecks",
    noun="legacy health check",
    argument="https_health_check",
    scopes=(Scope(GLOBAL, None, ("google_compute_https_health_check",)),),
    fields=HTTP_HEALTH_CHECKS.fields,
    attributes=balancing.legacy_health_check(443),
)

BACKEND_SERVICES = Kind(
    name="backendServices",
    noun="backend service",
    argument="backend_service",
    scopes=(
        Scope(GLOBAL, "BackendServices", ("google_compute_backend_service",)),
        Scope(REGIONS, "RegionBackendServices", ("google_compute_region_backend_service",), "regionBackendServices"),
    ),
    fields=(numeric_id("generated_id"), *SERVICE_MARKS),
    attributes=balancing.BACKEND_SERVICE,
)
