"""A value that state marks sensitive reaches no output, wherever in its resource the cloud has moved it."""

import copy
import json

import pytest

from driftd.report import Format, render, table
from driftd.sim import Simulator
from tests.estate import CASES, labelled, read_json, scan
from tests.terraform.state.test_plans import entry, write_plan

CASE = CASES / "policies"
STATE = CASE / "terraform.tfstate"
SECRET = "zzsecret"
ALL_KINDS = {"enable": ["resource-unmanaged", "label-unmanaged"]}
GLOBAL = "projects/acme/global"
EDGE, INLINE = (f"{GLOBAL}/securityPolicies/{name}" for name in ("edge", "inline"))
CHECK, MAP = f"{GLOBAL}/healthChecks/h", f"{GLOBAL}/urlMaps/m"


def routes(world):
    return world[MAP]["pathMatchers"][0]["routeRules"]


def default_rules_edited(world):
    world[EDGE]["rules"][1]["action"] = "deny(404)"
    world[INLINE]["rules"][1]["action"] = "allow"


def switched_to_https(world):
    world[CHECK].update(type="HTTPS", httpsHealthCheck=world[CHECK].pop("httpHealthCheck"))


def switched_with_another_path(world):
    probe = world[CHECK].pop("httpHealthCheck") | {"requestPath": "/ready?token=zzsecret-token-hc&v=2"}
    world[CHECK].update(type="HTTP2", http2HealthCheck=probe)


def renumbered(world):
    for path in (EDGE, INLINE):
        world[path]["rules"][0]["priority"] += 1
    routes(world)[1]["priority"] = 0
    routes(world).reverse()


def copied(world):
    for path in (EDGE, INLINE):
        world[path]["rules"].append(copy.deepcopy(world[path]["rules"][0]) | {"priority": 1, "action": "allow"})
    routes(world).append(copy.deepcopy(routes(world)[1]) | {"priority": 3})
    world[MAP]["pathMatchers"].append(copy.deepcopy(world[MAP]["pathMatchers"][0]) | {"name": "b"})


def renumbered_and_edited(world):
    rule = world[EDGE]["rules"][0]
    rule.update(priority=5, action="allow", match={"expr": {"expression": "request.query == 'zzsecret-token-part'"}})


def removed(world):
    for rules in (world[EDGE]["rules"], world[INLINE]["rules"], routes(world)):
        del rules[0]
    del world[CHECK]["httpHealthCheck"]


def matched_another_way(world):
    header = routes(world)[1]["matchRules"][0]["headerMatches"][0]
    header["prefixMatch"] = header.pop("exactMatch")


def switched_and_rotated(world):
    switched_to_https(world)
    world[CHECK]["httpsHealthCheck"]["requestPath"] = "/health?key=zzsecret-rotated"


def renumbered_and_rotated(world):
    world[EDGE]["rules"][0].update(priority=101, match={"expr": {"expression": "request.query != 'zzsecret-rotated'"}})


def matched_another_way_and_rotated(world):
    routes(world)[1]["matchRules"][0]["headerMatches"] = [{"headerName": "x-key", "prefixMatch": "zzsecret-rotated"}]


def pasted_into_other_fields(world):
    for path, name in ((EDGE, "part"), (INLINE, "inline"), (CHECK, "hc"), (MAP, "map")):
        world[path]["description"] = f"The key is zzsecret-token-{name}."
    world[EDGE]["rules"][0]["description"] = world[EDGE]["rules"][1]["description"] = "zzsecret-token-part"
    world[EDGE]["labels"]["key"] = "zzsecret-token-part"
    world[MAP]["hostRules"][0]["hosts"].append("zzsecret-token-map.example.com")


@pytest.fixture
def sim():
    with Simulator(read_json(CASE / "world.json")) as simulator:
        yield simulator


@pytest.mark.parametrize(
    "edit",
    [
        default_rules_edited,
        switched_to_https,
        switched_with_another_path,
        switched_and_rotated,
        renumbered_and_rotated,
        matched_another_way_and_rotated,
        renumbered,
        copied,
        renumbered_and_edited,
        removed,
        matched_another_way,
        pasted_into_other_fields,
    ],
)
def test_no_report_ledger_or_baseline_holds_the_secret(sim, driftd, tmp_path, edit):
    edit(sim.world)
    (config := tmp_path / "driftd.yaml").write_text(json.dumps({"checks": ALL_KINDS}))
    ledger, baseline = tmp_path / "ledger.db", tmp_path / "baseline.json"
    arguments = ("scan", f"--config={config}", f"--endpoint={sim.url}", f"--state={STATE}", f"--ledger={ledger}")

    run = driftd(*arguments, "--format=json")
    report = scan(sim.url, [STATE], ledger=ledger, checks=ALL_KINDS)
    driftd(*arguments, f"--write-baseline={baseline}")

    assert (run.code, report.exit_code(), SECRET in run.out + run.err) == (1, 1, False)
    assert read_json(baseline)["findings"]
    assert [form for form in Format if SECRET in render(report, form)] == []
    assert SECRET not in table.render(report, details=True) + table.render(report, details=False)
    assert [path.name for path in tmp_path.iterdir() if SECRET.encode() in path.read_bytes()] == []
    assert driftd(*arguments, f"--baseline={baseline}").code == 0


def shown(report):
    return {change.field: (change.expected, change.actual) for f in report.findings for change in f.changes}


def test_what_holds_no_secret_still_shows(sim):
    switched_to_https(sim.world)
    sim.world[INLINE]["description"] = words = "allow 10, deny(403) for * by SRC_IPS_V1"
    sim.world[EDGE]["rules"][1]["action"] = "deny(404)"
    changes = shown(scan(sim.url, [STATE]))
    assert changes["https_health_check"] == (None, "(sensitive)")
    assert changes["description"] == (None, words)
    assert changes["rule.action"] == (("2147483647: allow",), ("2147483647: deny(404)",))


def test_a_parents_outdated_copy_of_a_part_is_not_written_as_hcl(sim, tmp_path):
    state = read_json(STATE)
    [part] = (each for each in state["resources"] if each["type"] == "google_compute_security_policy_rule")
    part["instances"][0]["attributes"]["match"][0]["expr"][0]["expression"] = "rotated"
    sim.world[EDGE]["rules"][0]["match"]["expr"]["expression"] = "rotated"
    sim.world[EDGE]["rules"][1]["action"] = "deny(404)"
    (tmp_path / "state.json").write_text(json.dumps(state))
    [finding] = scan(sim.url, [tmp_path / "state.json"]).findings
    assert SECRET not in (finding.snippet or "")


def mark(estate, *steps):
    path = [{"type": "get_attr", "value": step} for step in steps]
    estate.resources[-1]["instances"][0]["sensitive_attributes"] = [path]


@pytest.mark.parametrize(("name", "key", "value"), [("port", "port", 8123), ("host", "host", "k9")])
def test_a_number_or_short_text_that_is_marked_itself_is_a_secret(estate, name, key, value):
    path = estate.of_type("google_compute_health_check")
    estate.attributes(path).update(http_health_check=[{name: value}], https_health_check=[])
    mark(estate, "http_health_check", name)
    estate.world[path]["httpsHealthCheck"] = {key: value}
    [finding] = estate.scan().findings
    assert str(value) not in f"{[change.edits for change in finding.changes]} {finding.changes} {finding.snippet}"


def test_marked_metadata_is_recognised_by_its_digest(estate):
    vm = estate.vm("vm")
    estate.attributes(vm).update(metadata={"password": "correct-horse"}, description="")
    mark(estate, "metadata", "password")
    items = [{"key": "password", "value": "correct-horse"}]
    estate.world[vm].update(metadata={"items": items}, description="Log in with correct-horse.")
    assert shown(estate.scan()) == {"description": (None, "(sensitive)")}


def test_check_plan_masks_a_value_that_moved(estate, driftd):
    estate.vm("vm", token="zzsecret-token", note="none")
    resource = estate.resources[-1]
    found = resource["instances"][0]["attributes"] | labelled(token="zzsecret-token", note="zzsecret-token")
    change = entry(resource, ["update"], before=found, after_sensitive={"labels": {"token": True}})
    plan = write_plan(estate, [change], resource_drift=[entry(resource, ["update"], after=found)])
    result = driftd("check-plan", plan, "--offline", "--format=json")
    assert ("labels.note" in result.out, SECRET in result.out) == (True, False)
