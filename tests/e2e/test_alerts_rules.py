"""`promtool test rules`, on the plain rules and on the chart's. Series have one sample a minute."""

import json
import re

import pytest
import yaml

from driftd.checks import CHECKS
from scripts.generate import ALERTS, DASHBOARD
from tests.e2e.background import on_path, run
from tests.e2e.chart import render

MINUTES = 200
ALWAYS = f"1x{MINUTES}"
ONE_SCAN = f"0x10 1x5 0x{MINUTES}"


def series(metric, **labels):
    labels = {"job": "driftd", "namespace": "driftd", "pod": "first"} | labels
    labels["instance"] = labels["pod"]
    return f"driftd_{metric}{{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}"


def finding(check, severity="warning", status="open", **labels):
    return series("findings", check=check, severity=severity, status=status, project="acme", **labels)


def raised(check, severity="warning", status="open", metric="alert_findings", since="one", **labels):
    labels |= {"project": "acme", "since": since, "batch": since}
    return series(metric, check=check, severity=severity, status=status, **labels)


def gap(reason, accepted="false", project="acme", **labels):
    return series("scan_gaps", reason=reason, accepted=accepted, project=project, **labels)


def repairs(result, **labels):
    return series("remediations_total", action="detach-pool", result=result, **labels)


def last_repairs(result, guard="", action="detach-pool"):
    return series("last_scan_remediations", action=action, result=result, guard=guard, project="acme")


def shard(index, count, pod):
    return series("shard_info", shard=index, shards=count, pod=pod)


RECURRING = series("recurring_remediations", action="restore-labels", project="acme")
UP, SCANNED = series("build_info"), series("last_scan_timestamp_seconds")
ONLY_SHARD, SECOND_SCANNED = shard(0, 1, "first"), series("last_scan_timestamp_seconds", pod="second")
HEALTHY = {UP: ALWAYS, ONLY_SHARD: ALWAYS, SCANNED: f"0+60x{MINUTES}"}
FIRST, SECOND = shard(0, 2, "first"), shard(1, 2, "second")
SHARDED = {ONLY_SHARD: "_", FIRST: ALWAYS, SECOND: ALWAYS, SECOND_SCANNED: HEALTHY[SCANNED]}
OTHER_CHECKS = [name for name in CHECKS if not name.startswith(("target-pool-", "label-", "template-orphaned"))]
POOL = finding("target-pool-still-attached", "critical")

# By alert: what fires it and no other, as (series, severity, first minute); then what fires nothing at any time.
CASES = {
    "DriftdPoolDrift": (
        [
            ({POOL: ALWAYS}, "critical", 0),
            ({POOL: f"0x9 {ALWAYS}"}, "critical", 10),
            # A refresh copies it into state.
            ({POOL: "1x9 stale", POOL.replace("open", "absorbed"): f"_x10 {ALWAYS}"}, "critical", 0),
            ({finding("target-pool-stale-member"): ALWAYS}, "warning", 15),
            # The pod is replaced, and for three minutes nothing is scraped.
            (
                {POOL: "1x30 stale", finding("target-pool-still-attached", "critical", pod="next"): f"_x34 {ALWAYS}"},
                "critical",
                0,
            ),
        ],
        [
            {POOL: f"0x{MINUTES}"},
            {finding("target-pool-stale-member"): ONE_SCAN},
            {finding("target-pool-dead-member", "info"): ALWAYS},
            {finding("target-pool-still-attached", "critical", "provisional"): ALWAYS},
        ],
    ),
    "DriftdLabelDrift": (
        [
            ({finding("label-drift"): ALWAYS}, "warning", 15),
            ({finding("label-drift", "critical"): ALWAYS}, "critical", 0),
            ({finding("label-drift", "critical", "absorbed"): ALWAYS}, "critical", 0),
        ],
        [{finding("label-unmanaged", "info"): ALWAYS}, {finding("label-drift", status="ignored"): ALWAYS}],
    ),
    "DriftdOrphanedTemplates": (
        [
            ({finding("template-orphaned"): ALWAYS}, "warning", 15),
            ({finding("template-orphaned", "critical"): ALWAYS}, "critical", 0),
        ],
        [{finding("template-orphaned"): ONE_SCAN}],
    ),
    "DriftdOtherDrift": (
        [
            ({finding(name, "critical"): ALWAYS for name in OTHER_CHECKS}, "critical", 0),
            ({finding(name, "critical", "absorbed"): ALWAYS for name in OTHER_CHECKS}, "critical", 0),
            ({finding("attribute-drift"): ALWAYS}, "warning", 15),
        ],
        [
            {finding("mig-outdated-instances", "info"): ALWAYS, finding("resource-unmanaged", "info"): ALWAYS},
            {finding("resource-missing", job="other"): ALWAYS},
        ],
    ),
    "DriftdAbsorbedDrift": (
        [({finding("label-drift", status="absorbed"): ALWAYS}, "warning", 5)],
        [{finding("label-unmanaged", "info", "absorbed"): ALWAYS}],
    ),
    "DriftdRepairFailed": (
        [
            ({repairs("failed"): f"0x9 {ALWAYS}"}, "warning", 11),
            # The pod is replaced just after the failure.
            ({repairs("failed"): "0x9 1x2 stale", repairs("failed", pod="next"): f"_x15 0x{MINUTES}"}, "warning", 11),
            # It failed before the first scrape.
            ({repairs("failed"): ALWAYS, last_repairs("failed"): "1x4 stale"}, "warning", 1),
        ],
        [
            {repairs("failed"): f"0x{MINUTES}", repairs("done"): f"0+1x{MINUTES}", last_repairs("done"): ALWAYS},
            {repairs("refused"): f"0+1x{MINUTES}"},
            # Old failures, which a restart then forgets.
            {repairs("failed"): f"3x90 0x{MINUTES}"},
        ],
    ),
    "DriftdRepairRecurring": (
        [({RECURRING: f"_x10 {ALWAYS}"}, "warning", 11), ({RECURRING: f"1x5 stale _x10 {ALWAYS}"}, "warning", 1)],
        [{repairs("done"): f"0x10 1x20 2x{MINUTES}"}, {RECURRING.replace('job="driftd"', 'job="other"'): ALWAYS}],
    ),
    "DriftdRepairCapTripped": (
        [({last_repairs("refused", "cap", name): ALWAYS for name in ("detach-pool", "restore-labels")}, "warning", 1)],
        [{last_repairs("refused", "unattended"): ALWAYS, last_repairs("planned"): ALWAYS}],
    ),
    "DriftdLedgerLost": (
        [({series("ledger_lost"): f"0x9 {ALWAYS}"}, "warning", 11)],
        [{series("ledger_lost"): f"0x{MINUTES}"}],
    ),
    "DriftdScansIncomplete": (
        [
            ({gap("state-unreadable", project=""): ALWAYS}, "warning", 15),
            # Every shard reports an unreadable state, and it is still one alert.
            (
                SHARDED | {gap("state-unreadable", project="", pod=pod): ALWAYS for pod in ("first", "second")},
                "warning",
                15,
            ),
            (SHARDED | {gap("timeout", pod="second"): ALWAYS}, "warning", 15),
            ({gap("api-error"): "1x9 stale", gap("timeout"): f"_x10 {ALWAYS}"}, "warning", 15),
        ],
        [{gap("permission-denied", accepted="true"): ALWAYS}, {gap("api-error"): "_x10 1x5 stale"}],
    ),
    "DriftdStateStuck": (
        [({gap("state-busy"): ALWAYS}, "warning", 120)],
        [{gap("state-busy"): "1x90 stale", finding("label-drift", status="provisional"): "1x90 stale"}],
    ),
    "DriftdScansStale": (
        [
            ({SCANNED: f"0+60x10 600x{MINUTES}"}, "warning", 56),
            (SHARDED | {SECOND_SCANNED: f"0+60x10 600x{MINUTES}"}, "warning", 56),
        ],
        [
            # A new pod's first scan takes all of its ten minutes.
            {SCANNED: f"0+60x60 _x8 0x10 4800+60x{MINUTES}"},
            # Two shards become one.
            {
                FIRST: "1x40 stale",
                SECOND: "1x40 stale",
                SECOND_SCANNED: "0+60x40 stale",
                ONLY_SHARD: f"_x42 {ALWAYS}",
            },
        ],
    ),
    "DriftdShardMissing": (
        [
            (SHARDED | {SECOND: "1x19 stale", SECOND_SCANNED: "0+60x19 stale"}, "critical", 30),
            # The second never starts.
            ({ONLY_SHARD: "_", FIRST: ALWAYS}, "critical", 10),
            # Two pods of one shard do not make up for the other.
            ({ONLY_SHARD: "_", FIRST: ALWAYS, shard(0, 2, "second"): ALWAYS}, "critical", 10),
            # A pod is left over from when there were three.
            (SHARDED | {shard(2, 3, "third"): ALWAYS}, "critical", 10),
        ],
        [
            SHARDED,
            SHARDED | {SECOND: f"1x19 stale _x5 {ALWAYS}"},
            # One shard becomes two, and the second waits for its volume.
            SHARDED | {ONLY_SHARD: "1x19 stale", FIRST: f"_x21 {ALWAYS}", SECOND: f"_x27 {ALWAYS}"},
        ],
    ),
    "DriftdAbsent": (
        [({UP: "1x19 stale", ONLY_SHARD: "1x19 stale", SCANNED: "0+60x19 stale"}, "critical", 30)],
        [{UP: f"1x19 stale _x5 {ALWAYS}"}],
    ),
}


def case(inputs, expected):
    """`expected` gives the label sets of the alerts that are firing at each minute."""
    checks = [
        {
            "expr": 'count by (alertname, severity, check, since) (ALERTS{alertstate="firing"})',
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": labels, "value": 1} for labels in firing],
        }
        for minute, firing in expected.items()
    ]
    given = [{"series": name, "values": values} for name, values in (HEALTHY | inputs).items()]
    return {"name": str(inputs), "interval": "1m", "input_series": given, "promql_expr_test": checks}


def with_alert_series(inputs):
    """Add the driftd_alert_findings series that the daemon gives while a count of findings is above 0."""
    new = 'driftd_alert_findings{since="one",batch="one",'
    added = {
        name.replace("driftd_findings{", new): "_x11 1x5 stale" if each == ONE_SCAN else each.replace("0x9", "_x10")
        for name, each in inputs.items()
        if name.startswith("driftd_findings{") and each != f"0x{MINUTES}"
    }
    return inputs | added


def naming():
    """A second finding is an alert of its own at once, and each alert names only its own."""
    inputs = {}
    for since, values, more in [
        ("one", ALWAYS, {"address": "module.a.b", "link": "https://page/?q=1"}),
        ("two", f"_x20 {ALWAYS}", {}),
    ]:
        inputs[raised("firewall-widened", "critical", since=since)] = values
        inputs[raised("firewall-widened", "critical", "open", "alert_finding_info", since, resource=since, **more)] = (
            values
        )
    # Of two findings that were raised together, one has just been absorbed.
    inputs[raised("resource-missing", "critical")] = f"2x17 {ALWAYS}"
    inputs[raised("resource-missing", "critical", "absorbed")] = f"_x18 {ALWAYS}"
    for status in ("open", "absorbed"):
        inputs[raised("resource-missing", "critical", status, "alert_finding_info", resource=status)] = ALWAYS
    inputs[raised("label-drift", status="absorbed")] = ALWAYS
    inputs[raised("label-drift", "warning", "absorbed", "alert_finding_info", resource="vm")] = ALWAYS

    def alert(name, check, severity, since, summary, description):
        labels = {"job": "driftd", "namespace": "driftd", "project": "acme", "since": since, "batch": since}
        texts = {"summary": summary, "description": description, "runbook_url": f"docs/runbook.md#{name.lower()}"}
        return {"exp_labels": labels | {"check": check, "severity": severity}, "exp_annotations": texts}

    summary = "Resources in acme differ from Terraform state."
    expected = {
        "DriftdOtherDrift": [
            ("firewall-widened", "critical", since, summary, f"Open firewall-widened findings: 1.\n{line}")
            for since, line in (("one", "one (module.a.b) https://page/?q=1"), ("two", "two"))
        ]
        + [("resource-missing", "critical", "one", summary, "Open resource-missing findings: 2.\nabsorbed\nopen")],
        "DriftdAbsorbedDrift": [
            (
                *("label-drift", "warning", "one", "Terraform state took on drift in acme that nobody repaired."),
                "Absorbed label-drift findings: 1. Repair or acknowledge each.\nvm",
            )
        ],
    }
    tests = [
        {"alertname": name, "eval_time": "20m", "exp_alerts": [alert(name, *each) for each in alerts]}
        for name, alerts in expected.items()
    ]
    return case(inputs, {}) | {"alert_rule_test": tests}


def cases():
    yield naming()
    for name, (loud, quiet) in CASES.items():
        for inputs, severity, first in loud:
            checks = set(re.findall(r'check="(.*?)"', " ".join(inputs)))
            ends = [f', check="{check}", since="one"' for check in checks] or [""]
            firing = [f'{{alertname="{name}", severity="{severity}"{end}}}' for end in ends]
            yield case(with_alert_series(inputs), {m: firing if m >= first else [] for m in range(first + 30)})
        for inputs in quiet:
            yield case(with_alert_series(inputs), {minute: [] for minute in range(MINUTES)})


@pytest.mark.parametrize("origin", ["deploy", "chart"])
def test_each_alert_fires_when_it_should_and_is_otherwise_quiet(tmp_path, origin):
    if origin == "chart":
        rules = render(prometheusRule={"enabled": True})["PrometheusRule"]["spec"]
    else:
        rules = yaml.safe_load(ALERTS.read_text())
    names = [rule["alert"] for group in rules["groups"] for rule in group["rules"]]
    assert list(dict.fromkeys(names)) == [name for name, (loud, quiet) in CASES.items() if loud and quiet]

    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules))
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": list(cases())}))
    assert "SUCCESS" in run(on_path("promtool"), "check", "rules", "rules.yaml", cwd=tmp_path).stdout
    assert "SUCCESS" in run(on_path("promtool"), "test", "rules", "tests.yaml", cwd=tmp_path).stdout


def test_the_dashboard_adds_up_the_shards_and_counts_nothing_twice(tmp_path):
    inputs = HEALTHY | SHARDED
    for pod, own in (("first", "shop"), ("second", "blog")):
        inputs[gap("state-unreadable", project="", pod=pod)] = ALWAYS
        inputs[gap("api-error", project=own, pod=pod)] = ALWAYS
        inputs[series("last_scan_duration_seconds", pod=pod)] = ALWAYS
        # Both hold acme, as they may while the number of shards changes.
        for project in (own, "acme"):
            inputs[finding("label-drift", pod=pod).replace("acme", project)] = ALWAYS
            inputs[series("resources_compared", project=project, type="disk", pod=pod)] = f"10x{MINUTES}"
    held = [("shop", 0), ("acme", 0), ("acme", 1), ("blog", 1)]
    expected = {
        "Shards": {'{job="driftd", namespace="driftd", shards="2"}': 2},
        "Gaps": {"{}": 3},
        "Gaps by reason": {'{reason="state-unreadable"}': 1, '{reason="api-error"}': 2},
        "Warning": {"{}": 3},
        "Open findings": {'{check="label-drift"}': 3},
        "Resources compared": {"{}": 30},
        "Scan duration": {f'{{job="driftd", shard="{index}"}}': 1 for index in (0, 1)},
        "Projects by shard": {f'{{job="driftd", project="{name}", shard="{index}"}}': 1 for name, index in held},
    }
    queries = {panel["title"]: panel["targets"][0]["expr"] for panel in json.loads(DASHBOARD.read_text())["panels"]}
    checks = [
        {
            "expr": re.sub(r"\$\w+", ".*", queries[title]),
            "eval_time": "5m",
            "exp_samples": [{"labels": labels, "value": value} for labels, value in samples.items()],
        }
        for title, samples in expected.items()
    ]
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"tests": [case(inputs, {}) | {"promql_expr_test": checks}]}))
    assert "SUCCESS" in run(on_path("promtool"), "test", "rules", "tests.yaml", cwd=tmp_path).stdout
