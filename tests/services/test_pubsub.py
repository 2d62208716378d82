"""What Pub/Sub's module adds to its generated records."""

import pytest

from driftd.sim import Simulator
from tests.estate import scan
from tests.services.worlds import project, state_of

TOKEN = "hunter2-token"
PUSH = {"push_endpoint": "https://example.com/push", "attributes": {}}
PUSHED = {"pushEndpoint": "https://example.com/push"}
# Each case has a subscription's attributes in state, its body, and the fields that have drifted.
CASES = {
    "version-filled-in": (
        {"push_config": [PUSH]},
        {"pushConfig": PUSHED | {"attributes": {"x-goog-version": "v1"}}},
        [],
    ),
    "version-chosen": (
        {"push_config": [PUSH]},
        {"pushConfig": PUSHED | {"attributes": {"x-goog-version": "v1beta1"}}},
        ["push_config.attributes.x-goog-version"],
    ),
    "redirected": (
        {"push_config": [PUSH]},
        {"pushConfig": {"pushEndpoint": f"https://example.org/?token={TOKEN}"}},
        ["push_config.push_endpoint"],
    ),
    "unwrapped": (
        {"push_config": [PUSH | {"no_wrapper": []}]},
        {"pushConfig": PUSHED | {"noWrapper": {}}},
        ["push_config.no_wrapper"],
    ),
    "respelled": ({"message_retention_duration": "600.50s"}, {"messageRetentionDuration": "600.500s"}, []),
    "shortened": (
        {"message_retention_duration": "1200s"},
        {"messageRetentionDuration": "600s"},
        ["message_retention_duration"],
    ),
    "never-expires": ({"expiration_policy": [{"ttl": ""}]}, {"expirationPolicy": {}}, []),
    "now-expires": (
        {"expiration_policy": [{"ttl": ""}]},
        {"expirationPolicy": {"ttl": "86400s"}},
        ["expiration_policy.ttl"],
    ),
    "topic-by-name": ({"topic": "events"}, {"topic": "projects/shop/topics/events"}, []),
    "topic-deleted": ({"topic": "projects/shop/topics/events"}, {"topic": "_deleted-topic_"}, ["topic"]),
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    paths = {name: f"projects/shop/subscriptions/{name}" for name in CASES}
    state = tmp_path_factory.mktemp("pubsub") / "terraform.tfstate"
    state.write_text(state_of((f"google_pubsub_subscription.{n}", {"id": paths[n], **CASES[n][0]}) for n in CASES))
    world = {f"//pubsub.googleapis.com/{paths[n]}": {"name": paths[n], **CASES[n][1]} for n in CASES}
    with Simulator(project("shop") | world) as sim:
        return scan(sim.url, [state])


@pytest.mark.parametrize("name", CASES)
def test_only_a_change_of_meaning_is_drift(report, name):
    assert report.coverage.compared == {"google_pubsub_subscription": len(CASES)}
    assert [c.field for f in report.findings if f.resource.name == name for c in f.changes] == CASES[name][2]


def test_a_push_endpoint_is_masked(report):
    assert TOKEN not in repr(report.findings)
