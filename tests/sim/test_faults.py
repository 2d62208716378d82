import pytest
import requests

from driftd.sim import Fault

VM = "zones/us-central1-a/instances/db-0"


def statuses(api, count, path=VM):
    return [api.get(path).status_code for _ in range(count)]


@pytest.mark.parametrize(
    ("kind", "status", "reason"),
    [
        ("permission-denied", 403, "forbidden"),
        ("api-disabled", 403, "accessNotConfigured"),
        ("rate-limit", 403, "rateLimitExceeded"),
        ("too-many-requests", 429, "rateLimitExceeded"),
        ("unauthenticated", 401, "authError"),
        ("not-found", 404, "notFound"),
        ("internal", 500, "backendError"),
        ("unavailable", 503, "backendError"),
    ],
)
def test_a_refused_write_gets_googles_error_and_has_no_effect(sim, api, kind, status, reason):
    sim.faults.append(Fault(kind))
    assert api.refusal("DELETE", VM) == (status, reason)
    assert f"projects/acme-shop/{VM}" in sim.world


def test_a_denial_names_the_permission(sim, api):
    sim.faults.append(Fault("permission-denied"))
    message = api.get("aggregated/disks").json()["error"]["message"]
    assert message == "Required 'compute.disks.list' permission for 'projects/acme-shop'"


@pytest.mark.parametrize(
    ("kind", "status", "start"),
    [("bad-gateway", 502, "<!DOCTYPE"), ("garbage", 200, "<!DOCTYPE"), ("bad-request", 400, '{"error":"')],
)
def test_some_replies_are_not_in_googles_envelope(sim, api, kind, status, start):
    sim.faults.append(Fault(kind))
    response = api.get(VM)
    assert response.status_code == status
    assert response.text.startswith(start)


@pytest.mark.parametrize(
    ("kind", "error"),
    [
        ("reset", requests.ConnectionError),
        ("truncated", requests.exceptions.ChunkedEncodingError),
        ("stall", requests.ReadTimeout),
    ],
)
def test_a_reply_can_be_lost(sim, api, kind, error):
    sim.faults.append(Fault(kind))
    with pytest.raises(error):
        api.get(VM, timeout=(30, 0.05 if kind == "stall" else 30))


@pytest.mark.parametrize("kind", ["stall", "drip"])
def test_a_slow_reply_arrives_whole(sim, api, kind):
    sim.faults.append(Fault(kind, seconds=0.01))
    assert api.read(VM) == sim.world[f"projects/acme-shop/{VM}"]


def test_a_fault_strikes_after_skip_for_so_many_times(sim, api):
    sim.faults.append(Fault("internal", skip=1, times=2))
    assert statuses(api, 4) == [200, 500, 500, 200]


def test_the_first_fault_that_matches_and_is_due_wins(sim, api):
    sim.faults += [
        Fault("not-found", path="*/disks/*"),
        Fault("not-found", method="POST"),
        Fault("omit"),
        Fault("internal", times=1),
        Fault("unavailable"),
    ]
    assert statuses(api, 3) == [500, 503, 503]


def test_a_misspelt_kind_is_an_error():
    with pytest.raises(ValueError, match="permission_denied"):
        Fault("permission_denied")


def test_an_unreachable_zone_is_dropped_and_reported(sim, api):
    sim.faults.append(Fault("unreachable", scope="zones/us-central1-a"))
    reply = api.read("aggregated/instances")

    assert reply["unreachables"] == ["zones/us-central1-a"]
    assert reply["items"]["zones/us-central1-a"]["warning"]["code"] == "UNREACHABLE"
    assert api.names("instances") == ["web-d610", "web-1fec"]


@pytest.mark.parametrize("path", ["aggregated/instanceTemplates", "global/instanceTemplates"])
def test_unreachable_templates_get_only_a_warning(sim, api, path):
    sim.faults.append(Fault("unreachable", scope="global"))
    reply = api.read(path)
    scoped = reply["items"]["global"] if "aggregated" in path else reply

    assert "unreachables" not in reply
    assert scoped["warning"]["code"] == "UNREACHABLE"
    assert not scoped.keys() & {"items", "instanceTemplates"}


def test_a_partial_list_says_so(sim, api):
    sim.faults.append(Fault("partial"))
    assert api.read("aggregated/disks")["warning"]["code"] == "PARTIAL_SUCCESS"
    assert len(api.names("disks")) == 3


def test_a_list_goes_on_after_empty_pages(sim, api):
    sim.page_size = 3
    sim.faults.append(Fault("empty-page"))
    assert [len(page.get("items", [])) for page in api.pages("zones/us-central1-a/disks")] == [0, 3, 0, 2]


def test_an_omitted_item_is_silently_unlisted_but_still_there(sim, api):
    sim.faults.append(Fault("omit", scope="*/db-*"))

    assert api.names("instances") == ["web-2e7d", "web-d610", "web-1fec"]
    assert not api.read("aggregated/instances").keys() & {"warning", "unreachables"}
    assert api.read(VM)["name"] == "db-0"
