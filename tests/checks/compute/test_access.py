import pytest

from driftd.report import Format, render
from driftd.sim import Fault
from tests.estate import API, found, lock

EVERYONE = ["0.0.0.0/0"]
KEY = "ssh-ed25519 AAAAhush"


def tcp(*ports):
    return [{"IPProtocol": "tcp", "ports": list(ports)}]


def open_rule(estate, name="debug", *, managed_network=True, **body):
    network = estate.live("global", "networks", "prod")
    estate.declare("network", network) if managed_network else estate.of_type("google_compute_firewall")
    defaults = {"network": API + network, "direction": "INGRESS", "allowed": tcp("22"), "sourceRanges": EVERYONE}
    return estate.live("global", "firewalls", name, **defaults | body)


@pytest.mark.parametrize(
    ("body", "severity"),
    [
        ({}, "critical"),
        ({"allowed": tcp("3000-4000")}, "critical"),
        ({"allowed": tcp()}, "critical"),
        ({"allowed": [{"IPProtocol": "all"}]}, "critical"),
        ({"sourceRanges": ["::/0"]}, "critical"),
        ({"sourceRanges": ["0.0.0.0/1", "128.0.0.0/1"]}, "critical"),
        ({"sourceRanges": []}, "critical"),
        ({"allowed": [{"IPProtocol": "udp"}]}, "critical"),
        ({"allowed": [{"IPProtocol": "icmp"}]}, "warning"),
        ({"allowed": tcp("443")}, "warning"),
        ({"allowed": [{"IPProtocol": "udp", "ports": ["22"]}]}, "warning"),
        ({"sourceRanges": ["35.235.240.0/20"]}, None),
        ({"sourceRanges": [], "sourceTags": ["bastion"]}, None),
        ({"disabled": True}, None),
        ({"direction": "EGRESS"}, None),
        ({"allowed": [], "denied": tcp("22")}, None),
        ({"description": '{"kubernetes.io/service-name": "shop/web"}'}, "critical"),
        ({"managed_network": False}, None),
    ],
)
def test_a_rule_in_no_state_is_reported_if_it_is_open_to_everyone(estate, body, severity):
    open_rule(estate, **body)
    assert [finding.severity for finding in estate.scan().findings] == [severity] * bool(severity)


def test_an_open_rule_shows_its_ports_and_is_reported_once(estate):
    open_rule(estate, allowed=tcp("22", "3389"))
    [finding] = estate.scan(checks={"enable": ["resource-unmanaged"]}).findings
    assert [change.actual for change in finding.changes] == [("tcp:22", "tcp:3389"), ("0.0.0.0/0",), 1000]
    assert finding.commands == (
        ("gcloud", "compute", "firewall-rules", "update", "debug", "--project=acme", "--disabled"),
    )


def test_an_open_rule_is_withheld_while_a_state_could_own_it(estate):
    rule = open_rule(estate)
    assert found(estate.scan(estate.save(), "missing")) == []
    held = lock(estate)
    assert found(estate.scan()) == []
    held.unlink()
    estate.declare("firewall", rule)
    assert found(estate.scan()) == []


def test_an_open_rule_stays_through_a_gap_and_ends_with_the_rule(estate, timeline):
    rule = open_rule(estate)
    assert timeline.statuses() == [("firewall-unmanaged", "open")]
    estate.sim.faults.append(Fault("permission-denied", "*/firewalls", times=1))
    assert timeline.statuses() == [("firewall-unmanaged", "open")]
    estate.world[rule]["disabled"] = True
    assert timeline.statuses() == []


@pytest.mark.parametrize(
    ("declared", "keys", "checks"),
    [
        ({}, f"bob:{KEY} bob\n-----BEGIN hush:x", ["ssh-key-added"]),
        ({}, f'bob:{KEY} google-ssh {{"expireOn":"2026-01-01T00:00:00+0000"}}', []),
        ({"ssh-keys": f"bob:{KEY}"}, f"bob:{KEY}", []),
        ({"ssh-keys": f"ann:{KEY}"}, f"ann:{KEY}\nbob:{KEY}", ["attribute-drift"]),
    ],
)
def test_a_lasting_key_is_reported_by_its_user_alone(estate, declared, keys, checks):
    vm = estate.vm("vm")
    estate.attributes(vm)["metadata"] = declared
    estate.world[vm]["metadata"] = {"items": [{"key": "ssh-keys", "value": keys}]}
    report = estate.scan()
    shown = "".join(render(report, form) for form in Format)
    assert ([finding.check for finding in report.findings], "hush" in shown) == (checks, False)
    assert ("for bob that" in shown) == (checks == ["ssh-key-added"])


def test_an_accepted_open_rule_is_open_again_once_it_reaches_every_vm(estate, driftd):
    rule, baseline = open_rule(estate, targetTags=["debug"]), estate.folder / "baseline.json"
    driftd(*estate.arguments(), "--write-baseline", baseline)
    assert driftd(*estate.arguments(), "--baseline", baseline).code == 0
    del estate.world[rule]["targetTags"]
    assert driftd(*estate.arguments(), "--baseline", baseline).code == 1
