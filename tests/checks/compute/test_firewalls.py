import pytest

from tests.estate import found

WIDER, OTHER = "firewall-widened", "attribute-drift"


def tcp(*ports):
    return [{"IPProtocol": "tcp", "ports": list(ports)}]


def scan(estate, verb, edit, **settings):
    path = estate.of_type("google_compute_firewall")
    rule = {"source_ranges": ["10.0.0.0/8"], "target_tags": ["web"], "source_tags": [], "destination_ranges": []}
    traffic = {"allow": [], "deny": [], verb: [{"protocol": "tcp", "ports": ["80-90"]}]}
    estate.attributes(path).update(rule, **traffic, disabled=False, priority=1000, direction="INGRESS")
    key = "allowed" if verb == "allow" else "denied"
    estate.world[path].update({"sourceRanges": ["10.0.0.0/8"], "targetTags": ["web"], key: tcp("80-90")})
    estate.world[path].update({key if name == "traffic" else name: value for name, value in edit.items()})
    return [check for check, _ in found(estate.scan(**settings))]


@pytest.mark.parametrize(
    ("edit", "allow", "deny"),
    [
        ({"sourceRanges": ["0.0.0.0/0"]}, WIDER, OTHER),
        ({"sourceRanges": []}, WIDER, OTHER),
        ({"sourceRanges": ["10.0.0.0/8", "::/0"]}, WIDER, OTHER),
        ({"sourceRanges": ["10.1.0.0/16"]}, OTHER, WIDER),
        ({"sourceRanges": ["10.0.0.0/9", "10.128.0.0/9"]}, OTHER, OTHER),
        ({"sourceTags": ["bastion"]}, WIDER, OTHER),
        ({"targetTags": []}, WIDER, OTHER),
        ({"targetTags": ["web", "db"]}, WIDER, OTHER),
        ({"targetTags": ["db"]}, WIDER, WIDER),
        ({"destinationRanges": ["10.2.0.0/16"]}, OTHER, WIDER),
        ({"traffic": tcp("80-90", "22")}, WIDER, OTHER),
        ({"traffic": tcp("9" * 5000)}, WIDER, OTHER),
        ({"traffic": tcp()}, WIDER, OTHER),
        ({"traffic": [{"IPProtocol": "all"}]}, WIDER, OTHER),
        ({"traffic": tcp("85")}, OTHER, WIDER),
        ({"traffic": tcp("80-84", "85-90")}, OTHER, OTHER),
        ({"disabled": True}, OTHER, WIDER),
        ({"disabled": True, "sourceRanges": ["0.0.0.0/0"]}, OTHER, WIDER),
        ({"priority": 0}, OTHER, OTHER),
    ],
)
@pytest.mark.parametrize("verb", ["allow", "deny"])
def test_a_rule_is_widened_only_if_more_gets_through(estate, edit, allow, deny, verb):
    assert scan(estate, verb, edit) == [allow if verb == "allow" else deny]


def test_with_its_check_off_a_widening_is_still_drift(estate):
    assert scan(estate, "allow", {"targetTags": []}, checks={"disable": [WIDER]}) == [OTHER]


@pytest.mark.parametrize(
    ("other", "check"), [({"priority": 5}, "attribute-drift"), ({"targetTags": []}, "firewall-widened")]
)
def test_a_widening_that_is_ignored_leaves_the_other_changes_to_be_judged_alone(estate, other, check):
    ignore = [{"block": "*", "ignore_changes": ["source_ranges"]}]
    assert scan(estate, "allow", {"sourceRanges": ["0.0.0.0/0"], **other}, ignore=ignore) == [check]


def rule(estate, verb, declared, live, **edit):
    """A rule for SSH, with these priorities in state and in the cloud. With None in state, it is in no state."""
    path = estate.of_type("google_compute_firewall", verb)
    estate.attributes(path)["priority"] = declared
    if declared is None:
        estate.resources.pop()
    body = {"allowed" if verb == "allow" else "denied": tcp("22"), "sourceRanges": ["10.0.0.0/8"], "priority": live}
    estate.world[path].update(body | edit)


@pytest.mark.parametrize(
    ("allow", "deny", "checks"),
    [
        ((1000, 100), (500, 500), [WIDER]),
        ((500, 499), (500, 500), [WIDER]),
        ((1000, 0), (None, 500), [WIDER]),
        ((1000, 1000), (500, 1001), [WIDER]),
        # At equal priority the deny wins.
        ((1000, 500), (500, 500), [OTHER]),
        ((100, 1000), (500, 500), [OTHER]),
        ((100, 50), (500, 500), [OTHER]),
        ((1000, 1500), (1100, 1600), [OTHER, OTHER]),
    ],
)
def test_a_new_priority_widens_a_rule_only_if_an_allow_gets_ahead_of_a_deny(estate, allow, deny, checks):
    rule(estate, "allow", *allow)
    rule(estate, "deny", *deny)
    assert [check for check, _ in found(estate.scan())] == checks


@pytest.mark.parametrize(
    ("deny", "check"),
    [
        ({"denied": [{"IPProtocol": "all"}]}, WIDER),
        ({"denied": tcp("20-25")}, WIDER),
        ({"denied": tcp("80")}, OTHER),
        ({"denied": [{"IPProtocol": "udp"}]}, OTHER),
        ({"disabled": True}, OTHER),
        ({"direction": "EGRESS"}, OTHER),
        ({"network": "projects/acme/global/networks/other"}, OTHER),
    ],
)
def test_passing_a_deny_matters_only_if_it_stopped_the_same_traffic(estate, deny, check):
    rule(estate, "allow", 1000, 100)
    rule(estate, "deny", None, 500, **deny)
    assert [check for check, _ in found(estate.scan())] == [check]
