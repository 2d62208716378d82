"""A link that names its project by number."""

import pytest

from tests.estate import found


@pytest.mark.parametrize("is_number_live", [False, True])
@pytest.mark.parametrize(("project", "expected"), [("host", []), ("other", [("attribute-drift", "edge")])])
def test_a_number_whose_project_is_known_equals_no_other_project(estate, project, expected, is_number_live):
    declared, live = (f"projects/{each}/global/backendServices/main" for each in ("1234", project))
    if is_number_live:
        declared, live = live, declared
    path = estate.live("global", "urlMaps", "edge", defaultService=live)
    estate.declare("url_map", path, default_service=declared)
    instances = [{"attributes": {"project_id": "host", "number": "1234"}}]
    estate.resources.append({"mode": "data", "type": "google_project", "name": "host", "instances": instances})
    assert found(estate.scan()) == expected
