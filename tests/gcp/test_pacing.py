from driftd.catalog.rest.loading import service
from driftd.config.schema import Compute
from driftd.gcp.clients import Clients


def test_secret_managers_quota_is_for_each_project():
    secrets = service("secrets")
    limiter = Clients(Compute()).limiter_of(secrets.record.host, secrets.quota, secrets.project_quota)

    # A sixth of a minute's 600 may go at once.
    assert [limiter.reserve(project, 0) for project in ("a", "b") for _ in range(100)] == [0] * 200
    assert sum(limiter.reserve("a", 60) > 0 for _ in range(50)) > 0
