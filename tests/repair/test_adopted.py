"""No repair undoes drift that the code has adopted and no apply has yet put in state."""

from tests.checks.test_unapplied import block, disk, firewall, rule, write

OFFICE, PARTNER, EVERYONE = "10.0.0.0/8", "192.0.2.0/24", "0.0.0.0/0"


def name(finding):
    return finding.address.rpartition(".")[2]


def test_only_what_the_code_has_not_adopted_is_repaired(shop):
    estate, world = shop.estate, shop.world
    for each in ("adopted", "in_part", "drifted"):
        world[firewall(estate, each, OFFICE)]["sourceRanges"] += [PARTNER, EVERYONE]
    world[firewall(estate, "cleared", OFFICE, description="old")].pop("description")
    for each in ("dropped", "deleted"):
        path = firewall(estate, each, OFFICE)
        estate.attributes(path)["network"] = "default"
        del world[path]
    for each, labels in (("relabelled", {"env": "dev"}), ("unlabelled", {}), ("mislabelled", {"env": "dev"})):
        world[disk(estate, each, env="prod")]["labels"] = labels
    write(
        estate,
        rule("adopted", f'["{OFFICE}", "{PARTNER}", "{EVERYONE}"]'),
        rule("in_part", f'["{OFFICE}", "{PARTNER}"]'),
        *map(rule, ("drifted", "cleared", "deleted")),
        block("disk", "relabelled", 'labels = { env = "dev" }'),
        block("disk", "unlabelled"),
        block("disk", "mislabelled", 'labels = { env = "prod" }'),
    )
    findings = {name(f): f for f in estate.scan().findings if f.check != "code-not-applied"}
    assert "needs no edit" in findings["unlabelled"].advice_parts.keep.sentence
    assert "first in the code" in findings["unlabelled"].advice_parts.undo.sentence
    before = shop.snapshot()

    actions = shop.fix(findings=[each.id for each in findings.values()]).actions
    refused = {each.resource.name for each in actions if "Apply the code" in each.message}
    assert refused == {"adopted", "in_part", "cleared", "dropped", "relabelled", "unlabelled"}
    changed = {path.rpartition("/")[2] for path, body in shop.snapshot().items() if body != before.get(path)}
    assert changed == {"drifted", "deleted", "mislabelled"}
