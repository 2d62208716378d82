"""Seeded properties over the recorded cases."""

import functools
import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from driftd.sim import Fault, Simulator
from tests.estate import API, CASES, read_json, scan, without_fixes

NAMES = sorted(path.parent.name for path in CASES.glob("*/expected.json") if read_json(path)[0]["needs"] == "scan")
HOSTS = [API, "https://compute.googleapis.com/compute/v1/", "https://www.googleapis.com/compute/beta/", ""]
SETS = {"resources", "instances", "targetPools", "target_pools", "items", "versions", "modules"}
FAILURES = [
    *("permission-denied", "api-disabled", "rate-limit", "too-many-requests", "unauthenticated", "internal"),
    *("bad-gateway", "unavailable", "bad-request", "reset", "truncated", "garbage", "unreachable", "partial"),
    "empty-page",
    "unrelated",
]
TARGETS = [
    "*",
    "*/instances",
    "*Templates",
    "*Managers",
    "*Pools",
    "*/disks",
    "*eservations",
    "*/images/*",
    "*Instances",
]


def load(name):
    return read_json(CASES / name / "terraform.tfstate"), read_json(CASES / name / "world.json")


def outcome(folder, state, world, faults=(), page_size=500):
    (folder / "state.json").write_text(json.dumps(state))
    with Simulator(world, page_size=page_size) as sim:
        sim.faults.extend(faults)
        return scan(sim.url, [folder / "state.json"])


@functools.cache
def undisturbed(folder, name):
    return outcome(folder, *load(name))


def respelled(value, random, ids, key=""):
    if isinstance(value, dict):
        return {k: respelled(v, random, ids, k) for k, v in value.items()}
    if isinstance(value, list):
        return [respelled(item, random, ids, key) for item in value]
    link = isinstance(value, str) and re.fullmatch(r"(?:https://.*/)?(projects/acme[^/]*/.*)", value)
    if not link:
        return value
    path = link[1]
    if key in ("instanceTemplate", "instance_template") and path in ids:
        path = random.choice([path, f"{path}?uniqueId={ids[path]}", f"{path.rpartition('/')[0]}/{ids[path]}"])
    if key in ("targetPools", "target_pools", "instances"):
        path = random.choice([path, path.split("/", 2)[2], f"projects/4242/{path.split('/', 2)[2]}"])
    if key == "target_pools" and random.random() < 0.3:
        return path.rpartition("/")[2]
    return random.choice(HOSTS) + path if path.startswith("projects/") else path


def shuffled(value, random, key=""):
    if isinstance(value, dict):
        return {k: shuffled(value[k], random, k) for k in random.sample(list(value), len(value))}
    if isinstance(value, list):
        items = [shuffled(item, random) for item in value]
        return random.sample(items, len(items)) if key in SETS else items
    return value


@settings(max_examples=60)
@given(name=st.sampled_from(NAMES), random=st.randoms(use_true_random=True), page_size=st.sampled_from([1, 2, 3, 500]))
def test_spelling_order_and_page_size_never_change_the_findings(tmp_path, name, random, page_size):
    state, world = load(name)
    ids = {path: body["id"] for path, body in world.items()}
    changed = (shuffled(respelled(document, random, ids), random) for document in (state, world))
    report = outcome(tmp_path, *changed, page_size=page_size)
    assert without_fixes(report) == without_fixes(undisturbed(tmp_path, name))
    assert report.complete


faults = st.builds(
    Fault,
    kind=st.sampled_from(FAILURES),
    path=st.sampled_from(TARGETS),
    times=st.sampled_from([1, 2, 50]),
    skip=st.integers(0, 2),
    scope=st.sampled_from(["global", "regions/us-central1", "zones/us-central1-a", "zones/us-central1-b"]),
)


@settings(max_examples=150)
@given(
    name=st.sampled_from(NAMES), faults=st.lists(faults, min_size=1, max_size=3), page_size=st.sampled_from([2, 500])
)
def test_no_failure_adds_a_finding_or_hides_one_in_a_complete_scan(tmp_path, name, faults, page_size):
    truth = undisturbed(tmp_path, name)
    report = outcome(tmp_path, *load(name), faults, page_size)
    assert {finding.id for finding in report.findings} <= {finding.id for finding in truth.findings}
    assert without_fixes(report) == without_fixes(truth) or report.exit_code() == 2
