from dataclasses import replace

import pytest

from driftd.model.changes import Change
from driftd.model.refs import Ref
from tests.estate import API, REGION
from tests.report.test_html import finding, report_of, served


def diagrams(report):
    return [chain.text.replace("✕ ", "[x] ") for chain in served(report).all(".chain")]


@pytest.mark.parametrize(("rules", "words"), [(None, "not known"), ([], "none"), (["a", "b"], "a and b")])
def test_a_pool_that_is_still_attached_is_drawn_with_its_front_ends(estate, rules, words):
    pool = estate.pool("lb")
    estate.attributes(estate.group("web", estate.template("t"), pools=[pool], size=1))["target_pools"] = []
    front_ends = {} if rules is None else {pool: tuple(Ref.of("acme", REGION, "forwardingRules", r) for r in rules)}
    assert diagrams(replace(estate.scan(), front_ends=front_ends)) == [
        f"Forwarding rule {words} Target pool lb [x] should not be attached MIG web"
    ]


def test_each_other_pool_finding_names_its_wrong_link(estate):
    template, left, lost, dead = estate.template("t"), *map(estate.pool, ("left", "lost", "dead"))
    estate.world[estate.group("api", template, pools=[lost])]["targetPools"] = []
    web = estate.group("web", template, pools=[left], size=1)
    estate.world[web]["targetPools"] = estate.attributes(web)["target_pools"] = []
    estate.world[dead]["instances"] = [f"{API}projects/acme/zones/us-central1-a/instances/old"]
    assert [text.partition("Target pool ")[2] for text in diagrams(estate.scan())] == [
        "lost [x] link is missing MIG api",
        "left [x] VMs left in the pool Detached MIG web",
        "dead [x] still listed Deleted VMs old",
    ]


@pytest.mark.parametrize("kind", ["still-attached", "detached", "stale-member", "dead-member"])
def test_masked_links_are_not_drawn(kind):
    masked = finding(check=f"target-pool-{kind}", changes=(Change("instances", "(sensitive)", "(sensitive)"),))
    assert diagrams(report_of(masked)) == []
