"""An open rule that a state outside the scan once managed."""

from tests.estate import API, found


def test_the_rule_is_still_reported_and_its_advice_names_that_state(estate, timeline):
    network = estate.live("global", "networks", "main")
    body = {"network": API + network, "sourceRanges": ["0.0.0.0/0"], "allowed": [{"IPProtocol": "tcp"}]}
    estate.declare("firewall", estate.live("global", "firewalls", "open", **body))
    timeline.scan(estate.save("rules.tfstate", lineage="rules"))
    estate.resources.clear()
    estate.declare("network", network)

    report = timeline.scan(estate.save())

    assert found(report) == [("firewall-unmanaged", "open")]
    assert "rules.tfstate, which managed a rule of this name" in report.findings[0].advice
