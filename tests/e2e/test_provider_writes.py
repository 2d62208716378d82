"""The real provider's requests are the oracle for the generated write facts and for the requests of `revert`."""

import copy
import json
import re
from itertools import groupby

import pytest

from driftd.catalog.applies import may_be_left
from driftd.catalog.registry import kind_of
from driftd.catalog.revert.classes import Class, When, classify_missing, listed, method_of
from driftd.catalog.revert.permissions import ACT_AS, permissions_for
from driftd.catalog.writes import PATCH, PUT, provider_calls
from driftd.model.refs import LOCATIONS
from driftd.repair.revert.bodies import recreated, restored
from driftd.repair.revert.requests import writes
from driftd.terraform.state.objects import identity, project_of
from scripts.generate.catalog import facts
from scripts.generate.catalog.probe import NEWEST
from scripts.generate.catalog.writes import WRITES, calls_by_field, recorded_provider, wanted_types
from scripts.generate.role import WRITE_PERMISSIONS
from tests.e2e.edits import edited

pytestmark = pytest.mark.xdist_group("catalog")

# The provider refuses the made-up values in these attributes, and Google takes only one sort of next hop.
NOT_CREATED = ("drain_nat_ips", "next_hop_instance", "next_hop_ip")
# The provider sends these, though the API only gives them or does not have them.
NEEDLESS = {"firewallPolicy", "match.srcSecureTags.state", "targetSecureTags.state"}


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with recorded_provider(tmp_path_factory.mktemp("provider")) as started:
        yield started


def test_the_write_facts_are_not_stale(provider):
    """Every type is tried, but only a sample of a large type's fields, since each takes an apply."""
    learnt = {(name, path): calls for name in wanted_types() for path, calls in calls_by_field(provider, name, 12)}

    assert json.loads(WRITES.read_text()).keys() == set(wanted_types()), "run `make generate`"
    assert {key: provider_calls(*key) for key in learnt} == learnt, "run `make generate`"


def leaves(value, path=()):
    if isinstance(value, dict):
        return {leaf for key, each in value.items() for leaf in leaves(each, (*path, key))}
    if isinstance(value, list):
        return {leaf for each in value for leaf in leaves(each, path)}
    # The API takes a number as text too. The provider corrects the collection in a made-up link.
    text = re.sub(r".*projects/.*/", "a link to ", json.dumps(value).strip('"'))
    return {(".".join(path).removeprefix("rules."), text)}


def sent(request):
    return leaves(request.body or {}) | leaves({f"?{k}": v for k, v in request.query.items() if k != "updateMask"})


def applied(reading):
    """Return the attributes and the body of a type's fullest sample, with values that the provider can write."""
    sample, state = reading.samples[0], copy.deepcopy(reading.full)
    body = sample.in_cloud[sample.path]
    if "profile" in state:
        state["profile"] = body["profile"] = "CUSTOM"
    if "policy_id" in state:
        # An organisation's policy is named by its number.
        body["name"] = body["id"]
        state = json.loads(json.dumps(state).replace(sample.name, body["id"]))
    return state, body


def drifts(name, reading):
    """Yield a field, a state, and a body in which only that field differs, for each attribute that `revert` writes."""
    state, body = applied(reading)
    at = f"{reading.recipe.at}[]." if reading.recipe.at else ""
    fields = [
        (path, fact["api"])
        for path, fact in sorted(facts.learnt(reading).items())
        if "api" in fact and listed(name, path).class_ is not Class.NEVER
    ]
    for _, [(path, api_path), *_] in groupby(fields, lambda field: field[0].partition(".")[0]):
        if listed(name, path).when is not When.REMOVING:
            yield path, state, edited(body, at + api_path)
        elif not may_be_left(name, "network_interface.access_config"):
            private = [interface | {"access_config": []} for interface in state["network_interface"]]
            yield path, state | {"network_interface": private}, body


def reverted(ref, state, live):
    """Return the request that puts a body back, and the one that undoes it."""
    kind = kind_of(ref)
    [found] = kind.parts_in(ref.whole, live) if kind.parent else [kind.from_api(ref, live)]
    changes = kind.attributes.compare(kind.from_state(ref, state).attributes, found.attributes, "")
    body = restored(ref, live, state, [edit for change in changes for edit in change.edits])
    return *writes(ref.whole, live, body), *writes(ref.whole, body, live)


def is_same_call(ours, theirs):
    """Where the provider sends a whole resource or all of a policy's rules, driftd sends only what differs."""
    if (ours.verb, theirs.method) == ("patchRule", PATCH):
        return ours.path == f"{theirs.path}/patchRule"
    return (ours.verb, ours.path) == (PATCH if theirs.method == PUT else theirs.method, theirs.path)


def is_granted(ref, request, class_):
    needed = set(permissions_for(ref, request.verb))
    grant = "revert-metadata" if ACT_AS in needed else "revert" if class_ is Class.CLOSING else "revert-ordinary"
    # A project's role does not reach an organisation's policies.
    return ref.scope_type == LOCATIONS or needed <= set(json.loads(WRITE_PERMISSIONS.read_text())[grant])


def test_a_revert_sends_the_value_that_the_provider_does_by_the_same_call(provider, probes):
    tried = 0
    for name in wanted_types():
        reading = probes[NEWEST].readings[name]
        for path, state, live in drifts(name, reading):
            tried += 1
            ref = identity(name, state, project_of(state))
            ours, undoing = reverted(ref, state, live)
            # The provider reads a policy's rule by a call of its own.
            provider.recorder.live = live["rules"][0] if reading.recipe.at == "rules" else live
            calls = provider.writes(name, provider.plugin.read(name, state), state)

            theirs = {leaf for call in calls for leaf in sent(call) if is_same_call(ours, call)}
            # A block that is sent whole also keeps the live fields that the provider does not know.
            changed = {leaf for leaf in sent(ours) - sent(undoing) if leaf[0] in dict(theirs)}
            assert set() < changed <= theirs, (name, path, ours, calls)
            assert ours.verb == method_of(name, path), (name, path)
            assert all(is_granted(ref, each, listed(name, path).class_) for each in (ours, undoing)), (name, path)

    assert tried > 250


@pytest.mark.parametrize("name", [name for name in wanted_types() if classify_missing(name).class_ is not Class.NEVER])
def test_what_is_created_again_has_all_that_the_provider_would_send(provider, probes, name):
    reading = probes[NEWEST].readings[name]
    state, body = applied(reading)
    state |= {key: None for key in NOT_CREATED if key in state}
    ref = identity(name, state, project_of(state))
    parent = None if ref == ref.whole else {key: body[key] for key in ("name", "selfLink")}
    provider.recorder.live = (parent or body) | {"commonInstanceMetadata": {}}

    [ours] = writes(ref.whole, parent, recreated(ref, parent, state))
    theirs, *_ = provider.writes(name, None, state | {"id": None})

    assert (ours.method, ours.path) == (theirs.verb, theirs.path)
    lacking = {key for key, value in leaves(theirs.body) - leaves(ours.body) if value not in ("", "0", "false", "null")}
    assert lacking <= NEEDLESS
    assert is_granted(ref, ours, Class.ORDINARY)
