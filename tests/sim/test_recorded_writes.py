"""The simulator takes each write that Google took, and then gives the body that Google gave."""

import json
import re
from urllib.parse import urlsplit

from driftd.sim import Simulator
from driftd.sim.compute.paths import relative
from tests.sim.conftest import Api

# Hashes, counts and progress, which Google works out in ways of its own.
COMPUTED = {
    *("fingerprint", "labelFingerprint", "canonicalUrl", "ruleTupleCount"),
    *("status", "currentActions", "state", "stateDetails"),
}


def load(file):
    """A recording, with a name for each placeholder."""
    return json.loads(re.sub(r"\$\{(\w+)\}", lambda match: match[1].lower(), file.read_text()))


def meaning(value):
    """Google gives some links in part, and some zero values but not others."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if key not in COMPUTED and (kept := meaning(item))}
    if isinstance(value, list):
        return [meaning(item) for item in value]
    return relative(value) if isinstance(value, str) else value


def replay(sim, api, recording):
    url = urlsplit(recording["url"])
    _, _, version, called = url.path.split("/", 3)
    path = re.sub(r"/(set|add|remove|patch)[A-Z]\w+$", "", called)
    # The recording of a rule's write holds that rule, and not its policy.
    is_rule = called.endswith("Rule")
    linked = re.findall(r'(projects/[^"]+)"', json.dumps(recording["request"]))
    sim.world = {each: {} for each in linked}
    sim.world[path] = {"rules": [recording["before"]]} if is_rule else recording["before"]

    reply = api.request(recording["method"], called, version=version, params=url.query, json=recording["request"])

    assert reply.status_code == 200, reply.text
    return sim.world[path]["rules"][0] if is_rule else sim.world[path]


def test_each_recorded_write_gives_the_recorded_body(corpus):
    recordings = {file.stem: load(file) for file in sorted(corpus.glob("writes/*.json"))}
    with Simulator() as sim, Api(sim) as api:
        given = {name: meaning(replay(sim, api, recording)) for name, recording in recordings.items()}

    assert len(given) >= 30
    assert given == {name: meaning(recording["after"]) for name, recording in recordings.items()}
