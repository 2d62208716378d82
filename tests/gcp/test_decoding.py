import pytest
from google.auth.credentials import AnonymousCredentials
from google.cloud import compute_v1
from google.protobuf.json_format import MessageToDict

from driftd.catalog.registry import KINDS
from driftd.config.schema import Compute
from driftd.engine.live_reads import LiveReads
from driftd.gcp.clients import Clients
from driftd.gcp.decoding import decode_page, decode_resource
from driftd.model.reads import ListAll
from driftd.model.refs import parse_link
from driftd.runtime.deadline import Deadline
from tests.estate import CASES, LISTED_TYPES, ZONE, read_json


@pytest.mark.parametrize(
    "kind", [k for k in KINDS.values() if k.is_listed and k.scopes[0].service], ids=lambda kind: kind.name
)
def test_the_fast_decoding_agrees_with_the_plain_client(estate, kind):
    estate.project = "acme-shop"
    estate.world.update(read_json(CASES / "broad/world.json"))
    for number, type_name in enumerate(LISTED_TYPES):
        estate.of_type(type_name, f"thing-{number}", env="prod")
    estate.live(ZONE, "reservations", "r", specificReservation={"sourceInstanceTemplate": "t"})
    estate.live(ZONE, "futureReservations", "r", specificSkuProperties={"sourceInstanceTemplate": "t"})
    estate.sim.page_size = 2

    options = {"credentials": AnonymousCredentials(), "client_options": {"api_endpoint": estate.sim.url}}
    with getattr(compute_v1, f"{kind.scopes[0].service}Client")(**options) as client:
        if kind.aggregated:
            scoped = [MessageToDict(type(s).pb(s)) for _, s in client.aggregated_list(project="acme-shop")]
            bodies = [body for lists in scoped for body in lists.get(kind.collection, [])]
        else:
            bodies = [MessageToDict(type(item).pb(item)) for item in client.list(project="acme-shop")]
    refs = [parse_link(body["selfLink"]) for body in bodies]
    scopes = {scope.type for scope in kind.scopes}
    plain = {ref: kind.from_api(ref, body) for ref, body in zip(refs, bodies, strict=True) if ref.scope_type in scopes}

    cloud = LiveReads(Clients(Compute(endpoint=estate.sim.url)), Deadline(60))
    [answer] = cloud.read([ListAll("acme-shop", kind.name)]).values()
    assert plain
    assert answer.resources == plain


@pytest.mark.parametrize(
    "body",
    [
        b"{}",
        b'{"status": "ok"}',
        b'{"items": {}}',
        b'{"kind": "storage#objects"}',
        b'{"kind": "compute#diskAggregatedList", "selfLink": "projects/p/aggregated/disks"}',
    ],
)
def test_json_that_is_not_the_list_is_no_empty_list(body):
    with pytest.raises(ValueError, match="no list"):
        decode_page(KINDS["instances"], body, aggregated=True)


def test_another_kind_of_resource_is_no_sign_that_this_one_is_gone():
    with pytest.raises(ValueError, match="another kind"):
        decode_resource(KINDS["instances"], b'{"selfLink": "projects/p/zones/z/disks/d"}')
