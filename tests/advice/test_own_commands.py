"""An absorbed finding's commands, run as copied, from another folder."""

import json
import shlex

import pytest

from tests.estate import API, labelled, stuck_pool


@pytest.fixture(params=["flags", "file"])
def absorbed(request, estate, driftd, monkeypatch, tmp_path_factory):
    """The commands of a pool that a refresh has hidden, and a scan to see what they did."""
    pool, group = stuck_pool(estate)
    settings = {"states": ["my state.tfstate"], "compute": {"endpoint": estate.sim.url}, "ledger": "ledger.db"}
    (estate.folder / "driftd.yaml").write_text(json.dumps(settings))
    flags = ["--state=my state.tfstate", "--endpoint", estate.sim.url, "--ledger=ledger.db"]

    def scan():
        with monkeypatch.context() as patch:
            patch.chdir(estate.folder)
            given = flags if request.param == "flags" else ["--config=driftd.yaml"]
            return driftd("scan", *given, "--format=json").report["findings"]

    estate.save("my state.tfstate")
    scan()
    estate.attributes(group)["target_pools"] = [API + pool]
    estate.save("my state.tfstate", serial=2)
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    scan()
    [finding] = scan()
    commands = [line for line in finding["advice"].splitlines() if line.startswith("driftd ")]
    return [shlex.split(line)[1:] for line in commands], scan, estate.world[group]


def test_its_repair_detaches_the_pool(absorbed, driftd):
    (fix, _), scan, group = absorbed
    assert driftd(*fix, "--yes").code == 0
    assert (group.get("targetPools", []), scan()) == ([], [])


def test_its_acknowledgement_ends_it(absorbed, driftd):
    (_, ack), scan, group = absorbed
    assert driftd(*ack).code == 0
    assert (len(group["targetPools"]), scan()) == (1, [])


def test_other_checks_give_their_repair_for_the_earlier_value_at_the_present_address(estate, timeline):
    vm, group = estate.vm("vm", env="prod"), estate.group("web", estate.template("t"), pools=[estate.pool("lb")])
    estate.world[vm]["labels"], estate.world[group]["targetPools"] = {"env": "dev"}, []
    timeline.scan()
    estate.attributes(vm).update(labelled(env="dev"))
    estate.attributes(group)["target_pools"] = []
    estate.resources[-1]["name"] = "moved"
    findings = timeline.scan().findings
    assert findings == tuple(f for f in findings if f.status == "absorbed")
    assert [(f.commands[0][-1], f.commands[1:]) for f in findings] == [
        (repair, (("driftd", "ack", f.id, "--ledger", str(timeline.ledger)),))
        for f, repair in zip(
            findings,
            ("-target=google_compute_region_instance_group_manager.moved", "--update-labels=env=prod"),
            strict=True,
        )
    ]
    assert [(f.advice, f.commands) for f in timeline.scan().findings] == [(f.advice, f.commands) for f in findings]
