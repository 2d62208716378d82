"""A resource that was deleted and created again is noticed, even if its type records no numeric ID."""

import pytest

from tests.estate import OLD, found


@pytest.mark.parametrize(
    ("recorded", "is_replaced"),
    [("2019-06-01T00:00:00.000-07:00", True), (OLD, False), ("2020-01-01T08:00:00Z", False), ("", False), ("?", False)],
)
def test_without_an_id_in_state_the_time_of_creation_tells_a_replacement(estate, recorded, is_replaced):
    estate.declare("firewall", estate.live("global", "firewalls", "ssh"), creation_timestamp=recorded)
    report = estate.scan()
    assert (found(report), report.gaps) == ([("resource-replaced", "ssh")] if is_replaced else [], ())
