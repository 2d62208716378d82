"""A repair respects `ignore_changes` without `--repo`, and the daemon repairs only where that is known."""

import pytest
import yaml

from tests.repair.repair_driver import results
from tests.terraform.code.tree import PROVIDER, VM, backend, call, resource, write

IGNORING = resource("vm", "[labels]")
LABELLED = f'resource "{VM}" "vm" {{ labels = var.labels }}\n'
AT_ONCE = {"grace": "0s", "template_min_age": "0s"}


def unvouched(path):
    return [{"source": str(path), "ignore_changes_known": False}]


@pytest.mark.parametrize(
    ("code", "state", "flags"),
    [
        (IGNORING, "terraform.tfstate", []),
        (IGNORING, "terraform.tfstate", ["--state=terraform.tfstate"]),
        (IGNORING, "terraform.tfstate", ["--state=.."]),
        (IGNORING, "terraform.tfstate", ["--state=../*/*.tfstate"]),
        (IGNORING, "terraform.tfstate.d/blue/terraform.tfstate", ["--state=terraform.tfstate.d"]),
        (IGNORING + backend("local", path="states/a.tfstate"), "states/a.tfstate", ["--state=states/a.tfstate"]),
        (IGNORING + backend("local", path="../states/a.tfstate"), "../states/a.tfstate", ["--state=../states"]),
        (IGNORING + backend("gcs", bucket="b"), "pulled.json", ["--state=pulled.json"]),
        (IGNORING, "prod.tfstate", ["--repo=."]),
    ],
)
def test_fix_leaves_alone_what_the_code_beside_a_state_ignores(estate, shop, driftd, monkeypatch, code, state, flags):
    shop.drift("restore-labels")
    monkeypatch.chdir(write(estate.folder / "root", {"main.tf": code}))
    estate.save(f"root/{state}")
    own = ("--action=restore-labels", "--apply", "--yes", "--ledger", estate.folder / "ledger.db", "--format=json")
    report = driftd("fix", *flags, *own, "--endpoint", estate.sim.url).report
    assert ({finding["status"] for finding in report["findings"]}, report["gaps"], shop.writes) == ({"ignored"}, [], [])


def test_a_link_to_a_state_leads_to_its_code(estate, shop):
    shop.drift("restore-labels")
    write(estate.folder, {"root/main.tf": IGNORING})
    (link := estate.folder / "link.tfstate").symlink_to(estate.save("root/terraform.tfstate"))
    assert (results(shop.fix(states=[link])), shop.writes) == ([], [])


@pytest.mark.parametrize("name", ["terraform.tfstate", "pulled.json"])
def test_code_beside_a_state_that_cannot_be_read_stops_its_repair(estate, shop, name):
    shop.drift("restore-labels")
    write(estate.folder, {"main.tf": "{{"})
    report = shop.fix(states=[estate.save(name)])
    assert (results(report), report.complete, shop.writes) == ([("refused", "evidence")], True, [])


def test_the_code_adds_no_state_to_those_that_were_named(estate):
    estate.vm("vm")
    write(estate.folder, {"main.tf": PROVIDER + call("m", "./m"), "m/main.tf": ""})
    estate.save("terraform.tfstate.d/blue/terraform.tfstate", lineage="blue")
    report = estate.scan(state := estate.save())
    assert ([each.source for each in report.states], report.exit_code()) == ([str(state)], 0)


@pytest.mark.parametrize("action", ["restore-labels", "detach-pool", "remove-pool-member"])
def test_the_daemon_refuses_a_declared_resource_whose_code_it_has_not_seen(estate, shop, action):
    shop.drift(action)
    [refused] = shop.daemon_scan(states=unvouched(estate.save()), policy=AT_ONCE).actions
    assert (refused.guard, "`ignore_changes_known: true`" in refused.message, shop.writes) == ("unattended", True, [])
    assert "ignore_changes" not in shop.daemon_scan(policy=AT_ONCE).actions[0].message


@pytest.mark.parametrize(
    ("files", "name", "result"),
    [
        ({"main.tf": LABELLED}, "terraform.tfstate", "done"),
        ({"main.tf": LABELLED}, "pulled.json", "done"),
        ({"main.tf": resource("unrelated")}, "pulled.json", "refused"),
        ({}, "terraform.tfstate", "refused"),
    ],
)
@pytest.mark.parametrize("is_discovered", [False, True])
def test_the_daemon_needs_the_states_own_code(estate, shop, driftd, files, name, result, is_discovered):
    shop.drift("restore-labels")
    states = unvouched(estate.save(f"root/{name}"))
    root = write(estate.folder / "root", files)
    if is_discovered and name == "terraform.tfstate":
        states = [
            {"ignore_changes_known": False} | each for each in yaml.safe_load(driftd("discover", root).out)["states"]
        ]
        (root / "main.tf").unlink(missing_ok=True)
    assert [action.result for action in shop.daemon_scan(states=states, policy=AT_ONCE).actions] == [result]


def test_a_resource_that_no_state_declares_needs_no_code(estate, shop):
    shop.drift("delete-template")
    assert results(shop.daemon_scan(states=unvouched(estate.save()), policy=AT_ONCE)) == [("done", None)]


def test_discover_hides_no_drift_of_another_root_that_a_tagged_source_matches(tmp_path, driftd):
    cloud = 'terraform {\n cloud {\n organization = "o"\n workspaces { tags = ["%s"] }\n }\n}\n'
    files = {"a/main.tf": cloud % "a" + IGNORING + resource("own", "all"), "b/main.tf": cloud % "b" + resource("vm")}
    rules = yaml.safe_load(driftd("discover", write(tmp_path, files)).out)["ignore"]
    assert [rule["ignore_changes"] for rule in rules] == ["unknown", "all"]
