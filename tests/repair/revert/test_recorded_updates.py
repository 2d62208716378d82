"""Real bodies, read from DRIFTD_CORPUS. Each recorded update is drift from the state that the real provider wrote."""

import json
import re
from collections import Counter
from urllib.parse import urlsplit

from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.catalog.revert import classes
from driftd.model.refs import Ref
from driftd.repair.revert import CannotRevertError, requests
from driftd.terraform.state.objects import identity, project_of
from tests.estate import read_json
from tests.repair.revert import round_trip as trip

FILES, SIDES = ("world", "world-after", "expected"), ("before", "after")
NOT_THE_FINDINGS = {
    # A signed URL key is a resource of its own.
    "kcc-backendservicesignedurlkeybasic-u1": ["cdnPolicy"],
    # Labels have their own repair.
    "kcc-globalforwardingruletcp-direct-u2": ["labels.label-one"],
    # The regional type has no such attribute.
    "kcc-mock-regionaltargethttpsproxy-u1": ["quicOverride"],
}
"""These updates also changed something that is none of the finding's edits, and that must stay."""


def as_v1(file):
    """Some recordings are of the beta API, which numbers a policy's rules."""
    return re.sub(r',\s*"ruleNumber": "\d+"', "", file.read_text())


def declared_in(folder):
    for resource in read_json(folder / "terraform.tfstate")["resources"]:
        for declared in (each["attributes"] for each in resource["instances"] if resource["type"] in TERRAFORM_TYPES):
            yield resource["type"], identity(resource["type"], declared, project_of(declared)), declared


def refusals(type_name, ref, declared, live):
    if trip.found_in(ref, live) is None:
        verdicts = [classes.classify_missing(type_name)]
    else:
        changes = trip.changes(ref, declared, live)
        verdicts = [classes.classify(type_name, change, changes, narrows=False) for change in changes]
    return [verdict.reason for verdict in verdicts if verdict.class_ is classes.Class.NEVER]


def unordered(value):
    """State keeps neither the order of a set nor a member that is there twice."""
    if isinstance(value, list):
        return sorted({json.dumps(unordered(each), sort_keys=True) for each in value})
    return {key: unordered(each) for key, each in value.items()} if isinstance(value, dict) else value


def differences(expected, actual):
    return trip.differences(*(unordered(trip.plain(body)) for body in (expected, actual)))


def outcome(folder):
    """Put a folder's update back if its classes allow. Return what came of it, and how the bodies then differ."""
    original, drifted, expected = (json.loads(as_v1(folder / f"{name}.json")) for name in FILES)
    edited = {ref for ref, names in expected["changed"].items() if not all(name.endswith("labels") for name in names)}
    objects = [each for each in declared_in(folder) if each[1] in (*edited, *expected.get("missing", ()))]
    if not objects:
        return "nothing to revert", []
    if reasons := [reason for each in objects for reason in refusals(*each, drifted.get(each[1].whole))]:
        assert all(reasons)
        return "refused", []
    cloud, wholes = trip.cloud_of(drifted), {ref.whole for _, ref, _ in objects}
    written = [(ref, trip.revert(cloud, ref, declared)) for _, ref, declared in objects]
    wrong = [each for whole in wholes for each in differences(original[whole], cloud.world[whole])]
    for ref, swaps in reversed(written):
        trip.undo(cloud, ref, swaps)
    undone = [each for whole in wholes for each in differences(drifted[whole], cloud.world[whole])]
    return "put back", wrong + [f"after undo, {each}" for each in undone]


def test_each_recorded_update_is_put_back_exactly_or_refused_with_a_reason(corpus):
    outcomes = {path.parent.name: outcome(path.parent) for path in corpus.glob("recorded/*/world-after.json")}

    left = {name: [each.partition(":")[0] for each in wrong] for name, (_, wrong) in outcomes.items() if wrong}
    assert left == NOT_THE_FINDINGS
    assert Counter(name for name, _ in outcomes.values()) == {"put back": 37, "refused": 18, "nothing to revert": 37}


def test_our_calls_go_where_the_recorded_ones_went_and_give_the_same_body(corpus):
    wrong, refused = {}, set()
    for file in corpus.glob("writes/*.json"):
        recorded = json.loads(re.sub(r"\$\{(\w+)\}", lambda match: match[1].lower(), as_v1(file)))
        called = urlsplit(recorded["url"]).path.split("/", 3)[3]
        whole = Ref(re.sub(r"/(set|add|remove|patch)[A-Z]\w+$", "", called))
        # The recording of a rule's write holds that rule, and not its policy.
        before, after = ({"rules": [recorded[key]]} if called.endswith("Rule") else recorded[key] for key in SIDES)
        try:
            paths = [write.path for write in requests.writes(whole, before, after)]
        except CannotRevertError:
            refused.add(whole.collection)
            continue
        linked = {path: {} for path in re.findall(r'(projects/[^"]+)"', json.dumps(after))}
        cloud = trip.cloud_of(linked | {whole: before})
        trip.send(cloud, whole, after)
        given = {"rules": cloud.world[whole]["rules"][:1]} if called.endswith("Rule") else cloud.world[whole]
        wrong[file.stem] = differences(after, given) + [path for path in paths[:1] if path != called]

    assert len(wrong) >= 25
    assert {name: each for name, each in wrong.items() if each} == {}
    assert refused == {"instanceGroupManagers", "networks", "packetMirrorings"}
