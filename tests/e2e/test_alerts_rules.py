"""`promtool test rules`, on the plain rules and on the chart's. Series have one sample a minute."""

import pytest
import yaml

from driftd.checks import CHECKS
from scripts.generate import ALERTS
from tests.e2e.background import on_path, run
from tests.e2e.chart import render

MINUTES = 200
ALWAYS = f"1x{MINUTES}"
ONE_SCAN = f"0x10 1x5 0x{MINUTES}"


def series(metric, **labels):
    labels = {"job": "driftd", "namespace": "driftd", "pod": "first"} | labels
    return f"driftd_{metric}{{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}"


def finding(check, severity="warning", status="open", **labels):
    return series("findings", check=check, severity=severity, status=status, project="acme", **labels)


def gap(reason, accepted="false", project="acme"):
    return series("scan_gaps", reason=reason, accepted=accepted, project=project)


def repairs(result, **labels):
    return series("remediations_total", action="detach-pool", result=result, **labels)


def last_repairs(result, guard="", action="detach-pool"):
    return series("last_scan_remediations", action=action, result=result, guard=guard, project="acme")


RECURRING = series("recurring_remediations", action="restore-labels", project="acme")
UP, SCANNED = series("build_info"), series("last_scan_timestamp_seconds")
HEALTHY = {UP: ALWAYS, SCANNED: f"0+60x{MINUTES}"}
POOL = finding("target-pool-still-attached", "critical")

# By alert: what fires it and no other, as (series, severity, first minute); then what fires nothing at any time.
CASES = {
    "DriftdPoolDrift": (
        [
            ({POOL: ALWAYS}, "critical", 15),
            ({finding("target-pool-stale-member"): ALWAYS}, "warning", 15),
            # The pod is replaced, and for three minutes nothing is scraped.
            (
                {POOL: "1x30 stale", finding("target-pool-still-attached", "critical", pod="next"): f"_x34 {ALWAYS}"},
                "critical",
                15,
            ),
        ],
        [
            {POOL: f"0x{MINUTES}"},
            {POOL: ONE_SCAN},
            {finding("target-pool-dead-member", "info"): ALWAYS},
            {finding("target-pool-still-attached", "critical", "provisional"): ALWAYS},
        ],
    ),
    "DriftdLabelDrift": (
        [({finding("label-drift"): ALWAYS}, "warning", 15)],
        [{finding("label-unmanaged", "info"): ALWAYS}, {finding("label-drift", status="ignored"): ALWAYS}],
    ),
    "DriftdOrphanedTemplates": (
        [({finding("template-orphaned"): ALWAYS}, "warning", 15)],
        [{finding("template-orphaned"): ONE_SCAN}],
    ),
    "DriftdOtherDrift": (
        [
            ({finding(name, "critical"): ALWAYS}, "critical", 15)
            for name in CHECKS
            if not name.startswith(("target-pool-", "label-", "template-orphaned"))
        ],
        [{finding("mig-outdated-instances", "info"): ALWAYS}, {finding("resource-missing", job="other"): ALWAYS}],
    ),
    "DriftdAbsorbedDrift": (
        [({finding("target-pool-still-attached", "critical", "absorbed"): ALWAYS}, "warning", 5)],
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
    "DriftdScansIncomplete": (
        [
            ({gap("state-unreadable", project=""): ALWAYS}, "warning", 15),
            ({gap("api-error"): "1x9 stale", gap("timeout"): f"_x10 {ALWAYS}"}, "warning", 15),
        ],
        [{gap("permission-denied", accepted="true"): ALWAYS}, {gap("api-error"): "_x10 1x5 stale"}],
    ),
    "DriftdStateStuck": (
        [({gap("state-busy"): ALWAYS}, "warning", 120)],
        [{gap("state-busy"): "1x90 stale", finding("label-drift", status="provisional"): "1x90 stale"}],
    ),
    "DriftdScansStale": (
        [({SCANNED: f"0+60x10 600x{MINUTES}"}, "warning", 56)],
        # A new pod's first scan takes all of its ten minutes.
        [{SCANNED: f"0+60x60 _x8 0x10 4800+60x{MINUTES}"}],
    ),
    "DriftdAbsent": (
        [({UP: "1x19 stale", SCANNED: "0+60x19 stale"}, "critical", 30)],
        [{UP: f"1x19 stale _x5 {ALWAYS}"}],
    ),
}


def case(inputs, expected):
    """`expected` gives the label sets of the alerts that are firing at each minute."""
    checks = [
        {
            "expr": 'count by (alertname, severity) (ALERTS{alertstate="firing"})',
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": labels, "value": 1} for labels in firing],
        }
        for minute, firing in expected.items()
    ]
    given = [{"series": name, "values": values} for name, values in (HEALTHY | inputs).items()]
    return {"name": str(inputs), "interval": "1m", "input_series": given, "promql_expr_test": checks}


def cases():
    for name, (loud, quiet) in CASES.items():
        for inputs, severity, first in loud:
            firing = [f'{{alertname="{name}", severity="{severity}"}}']
            yield case(inputs, {minute: firing if minute >= first else [] for minute in range(first + 30)})
        for inputs in quiet:
            yield case(inputs, {minute: [] for minute in range(MINUTES)})


@pytest.mark.parametrize("origin", ["deploy", "chart"])
def test_each_alert_fires_when_it_should_and_is_otherwise_quiet(tmp_path, origin):
    if origin == "chart":
        rules = render(prometheusRule={"enabled": True})["PrometheusRule"]["spec"]
    else:
        rules = yaml.safe_load(ALERTS.read_text())
    names = [rule["alert"] for group in rules["groups"] for rule in group["rules"]]
    assert names == [name for name, (loud, quiet) in CASES.items() if loud and quiet]

    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules))
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": list(cases())}))
    assert "SUCCESS" in run(on_path("promtool"), "check", "rules", "rules.yaml", cwd=tmp_path).stdout
    assert "SUCCESS" in run(on_path("promtool"), "test", "rules", "tests.yaml", cwd=tmp_path).stdout
