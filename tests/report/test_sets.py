import pytest

from driftd.model.changes import Change
from driftd.report import Format, render, summary
from driftd.report.summary import moves
from tests.checks.test_attributes import plant
from tests.estate import stuck_pool
from tests.repair.revert_estate import armor
from tests.report.test_groups import words


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (Change("tags", ("a", "b"), ("b", "c")), {"added": ("c",), "removed": ("a",)}),
        (Change("tags", (), ("c",)), {"added": ("c",)}),
        (Change("tags", ("a",), ("c",)).masked(), {}),
        (Change("disk.source_image", ("a",), None), {}),
        (Change("version.instance_template", ("new",), ("old",)), {}),
        (Change("size", 1, 2), {}),
    ],
)
def test_only_a_sets_members_move(change, expected):
    assert moves(change) == expected


@pytest.mark.parametrize(
    ("form", "told"),
    [
        (Format.TABLE, "field source_ranges: added 0.0.0.0/0 fix"),
        (Format.MARKDOWN, r"| Field | Added | Removed | |---|---|---| | source\_ranges | 0.0.0.0/0 | |"),
        (Format.SARIF, r"source_ranges: added 0.0.0.0/0\n"),
    ],
)
def test_a_widened_firewall_does_not_read_as_having_had_no_ranges(estate, form, told):
    ranges = ["10.0.0.0/8", "192.168.0.0/16"]
    plant(estate, "firewall", {"source_ranges": ranges}, {"sourceRanges": [*ranges, "0.0.0.0/0"]})
    text = words(estate.scan(), form)
    assert told in text
    assert "(none)" not in text


def test_a_repair_says_which_members_it_removes(estate, driftd):
    stuck_pool(estate)
    arguments = ["fix", *estate.arguments()[1:]]
    assert "field target_pools removes lb" in " ".join(driftd(*arguments).out.split())
    assert r"target\_pools of web: removes lb" in driftd(*arguments, "--format=markdown").out


def test_a_wide_change_to_a_set_names_enough_members_to_put_it_back(estate):
    ranges = [f"10.0.{number}.0/24" for number in range(30)]
    plant(estate, "firewall", {"source_ranges": ranges}, {"sourceRanges": ranges[:1]})
    text = render(estate.scan(), Format.TABLE).partition("removed")[2].partition("fix")[0]
    assert all(each in text for each in ranges[1:])


def test_a_removed_block_names_its_key_once(estate):
    policy = armor(estate, (10, "deny(403)", "192.0.2.0/24"))
    del estate.world[policy]["rules"][0]
    [finding] = estate.scan().findings
    assert summary.sides(finding.changes[0], finding.resource) == {
        "removed": "10 (action=deny(403), src_ip_ranges=192.0.2.0/24, versioned_expr=SRC_IPS_V1)"
    }
