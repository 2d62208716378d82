from collections import Counter

import pytest

from driftd import ConfigError, load_config
from driftd.model.refs import shard_of
from driftd.report import Format, render
from driftd.sim import Simulator
from tests.estate import CASES, read_json, scan, stuck_pool, without_fixes
from tests.repair.repair_driver import RepairDriver

ALL = {"checks": {"enable": ["*"]}}


def assert_shards_add_up(run, shards):
    whole, parts = run(), [run(shard=f"{number}/{shards}") for number in range(shards)]
    assert whole.findings
    assert Counter(finding for part in parts for finding in without_fixes(part)) == Counter(without_fixes(whole))
    assert sum((Counter(part.coverage.compared) for part in parts), Counter()) == Counter(whole.coverage.compared)
    return whole


@pytest.mark.parametrize("shards", [2, 5])
def test_the_recorded_cases_add_up(shards):
    names = ["broad", "images-deleted", "labels-provider-7", "pool-still-attached", "template-orphaned"]
    world = {path: body for name in names for path, body in read_json(CASES / name / "world.json").items()}
    states = [CASES / name / "terraform.tfstate" for name in names]
    with Simulator(world) as sim:
        assert_shards_add_up(lambda **shard: scan(sim.url, states, **ALL, **shard), shards)


def test_a_template_that_another_shards_mig_uses_is_no_orphan(estate):
    estate.vm("vm")
    lent, _ = estate.template("lent", managed=False), estate.template("orphan", managed=False)
    estate.project = next(name for name in map(str.lower, "BCDEFG") if shard_of(name, 2) != shard_of("acme", 2))
    estate.vm("vm")
    estate.group("borrower", lent, managed=False)
    assert [finding.resource.name for finding in assert_shards_add_up(estate.scan, 2).findings] == ["orphan"]


def test_a_missing_image_is_critical_under_another_shards_mig(estate):
    template = estate.template("t", image="gone")
    estate.project = next(name for name in "bcdefg" if shard_of(name, 2) != shard_of("acme", 2))
    estate.group("borrower", template)
    assert [finding.severity for finding in assert_shards_add_up(estate.scan, 2).findings] == ["critical"]


def test_no_two_shards_repair_the_same_resource(estate, timeline):
    for estate.project in ("a", "b", "c", "d", "e", "f"):
        stuck_pool(estate, size=0)
    shop, repaired = RepairDriver(estate, timeline), []
    for number in range(3):
        timeline.ledger = estate.folder / f"ledger-{number}.db"
        report = shop.daemon_scan(mode="dry-run", policy={"grace": "0s"}, shard=f"{number}/3")
        repaired += [action.resource.project for action in report.actions]
    assert sorted(repaired) == ["a", "b", "c", "d", "e", "f"]
    assert 'driftd_shard_info{shard="2",shards="3"} 1.0' in render(report, Format.PROMETHEUS)


def test_a_project_that_leaves_a_shard_keeps_its_history_there(estate, timeline):
    stuck_pool(estate)
    [before] = timeline.scan().findings
    assert timeline.scan(shard=f"{1 - shard_of('acme', 2)}/2").findings == ()
    assert timeline.scan().findings[0].first_seen == before.first_seen


def test_the_hash_is_fixed_even_and_moves_projects_only_to_a_new_shard():
    assert [shard_of(f"project-{number}", 4) for number in range(8)] == [0, 2, 2, 3, 1, 3, 3, 0]
    moves = Counter((shard_of(f"p{number}", 4), shard_of(f"p{number}", 5)) for number in range(5000))
    assert all(old == new or new == 4 for old, new in moves)
    assert all(900 < moves[number, number] < 1100 for number in range(4))


@pytest.mark.parametrize("text", ["2/2", "0/0", "1", "-1/2", "a/b"])
def test_a_wrong_shard_is_refused(text):
    with pytest.raises(ConfigError, match="write I/N"):
        load_config(overrides={"shard": text})
