"""What the chart makes of its values."""

import re
from datetime import timedelta

import pytest
import yaml

from driftd import Config, __version__
from driftd.config.load import load_config
from scripts.generate import ALERTS, HELM, ROOT, manifests
from tests.e2e.chart import LEAST, offline, packaged, pod_template, refusal, render, render_all
from tests.e2e.terraform import tool

STATES = LEAST["config"]
ON, OFF = {"enabled": True}, {"enabled": False}


def all_rules(release="driftd", **values):
    groups = render(release, prometheusRule=ON, **values)["PrometheusRule"]["spec"]["groups"]
    return [rule for group in groups for rule in group["rules"]]


def alerts(**values):
    return {rule["alert"]: rule for rule in all_rules(**values)}


def test_the_plain_manifests_are_not_stale():
    for path, text in manifests.files(tool(HELM)).items():
        assert path.read_text() == text, f"{path} is stale: run `make generate`"


def test_the_released_chart_passes_lint_and_names_the_released_image(tmp_path):
    chart, least = packaged(tmp_path, GITHUB_REPOSITORY="Acme/Drift"), "--set=config.states={gs://tfstate/a}"
    assert chart.name == f"driftd-{__version__}.tgz"
    assert "0 chart(s) failed" in offline(HELM, "lint", "--strict", chart, least).stdout
    assert f'image: "ghcr.io/acme/drift:{__version__}"' in offline(HELM, "template", chart, least).stdout


def test_the_values_in_the_docs_render():
    pages = (ROOT / "docs" / "deploying.md").read_text()
    blocks = re.findall(r"```yaml\n(.*?)```", pages, flags=re.S)
    assert blocks
    for block in blocks:
        assert render(**yaml.safe_load(block)) != render()


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"image": {}}, "image.repository"),
        ({"config": {}}, "config.states"),
        ({"replicas": 2}, "replicas"),
        ({"persistence": {"sise": "1Gi"}}, "sise"),
        ({"config": STATES | {"compute": {"concurency": 4}}}, "concurency"),
        ({"config": STATES | {"timeout": 90}}, "timeout"),
        ({"config": STATES | {"ledger": "/tmp/ledger.db"}}, "ledger"),
        ({"config": STATES | {"schedule": {"cron": "0 * * * *"}}, "prometheusRule": ON}, "alerts.staleAfter"),
        ({"alerts": {"overrides": {"DriftdPoolDrif": {"for": "1h"}}}}, "DriftdPoolDrif"),
        ({"google": {"serviceAccount": "a@b", "keySecret": {"name": "key"}}}, "not both"),
        ({"google": {"serviceAccount": "a@b"}, "serviceAccount": {"create": False}}, "serviceAccount.create"),
        ({"persistence": {"enabled": False, "existingClaim": "old"}}, "persistence.enabled"),
        ({"config": STATES | {"remediation": {"mode": "enforce"}}, "persistence": OFF}, "enforce needs persistence"),
        ({"env": [{"name": "driftd_remediation__mode", "value": "enforce"}]}, "driftd_remediation__mode out of env"),
        ({"env": [{"name": "DRIFTD_LEDGER", "value": "/dev/shm/ledger.db"}]}, "DRIFTD_LEDGER out of env"),
        ({"baseline": "driftd-baseline.json"}, "--set-file"),
        ({"baseline": '{"baseline_version": 1}', "config": STATES | {"baseline": "/b.json"}}, "not both"),
        ({"shards": 0}, "shards"),
        ({"config": STATES | {"shard": "0/2"}}, "'shard'"),
        ({"env": [{"name": "driftd_shard", "value": "0/2"}]}, "driftd_shard out of env"),
        ({"shards": 2, "persistence": {"existingClaim": "driftd-shard-1"}}, "cannot share a ledger"),
        ({"networkPolicy": ON, "serviceMonitor": ON}, "networkPolicy.from"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, named):
    assert named in refusal(**values)


def test_workload_identity_annotates_the_account_that_the_pod_uses():
    rendered = render(google={"serviceAccount": "a@b"}, serviceAccount={"name": "reader"})
    account = rendered["ServiceAccount"]["metadata"]
    assert account["annotations"] == {"iam.gke.io/gcp-service-account": "a@b"}
    assert pod_template(rendered["Deployment"])["spec"]["serviceAccountName"] == account["name"] == "reader"


@pytest.mark.parametrize(
    ("persistence", "volume"),
    [
        ({"enabled": False}, {"emptyDir": {}}),
        ({"existingClaim": "old"}, {"persistentVolumeClaim": {"claimName": "old"}}),
    ],
)
def test_the_ledger_can_do_without_a_new_claim(persistence, volume):
    rendered = render(persistence=persistence)
    assert "PersistentVolumeClaim" not in rendered
    assert {"name": "ledger", **volume} in pod_template(rendered["Deployment"])["spec"]["volumes"]


def test_an_existing_claim_goes_to_the_first_shard_alone():
    rendered = render_all(shards=3, persistence={"existingClaim": "old"})
    volumes = [volume for each in rendered["Deployment"].values() for volume in pod_template(each)["spec"]["volumes"]]
    claims = [each["persistentVolumeClaim"]["claimName"] for each in volumes if each["name"] == "ledger"]
    assert claims == ["old", *rendered["PersistentVolumeClaim"]] == ["old", "driftd-shard-1", "driftd-shard-2"]


def test_the_longest_release_name_leaves_each_shard_a_valid_name():
    names = render_all("r" * 53, shards=11)["Service"]
    assert len(names) == 11
    assert max(map(len, names)) <= 63


@pytest.mark.parametrize(("remediation", "mode"), [(None, "disabled"), ({"mode": "dry-run"}, "dry-run")])
def test_without_a_volume_a_secret_cannot_turn_on_enforce(monkeypatch, remediation, mode):
    rendered = render(config=STATES | {"remediation": remediation}, persistence=OFF)
    [container] = pod_template(rendered["Deployment"])["spec"]["containers"]
    secret = {"DRIFTD_REMEDIATION": '{"mode": "enforce"}', "DRIFTD_REMEDIATION__MODE": "enforce"}
    # The kubelet lays env over envFrom.
    for name, value in (secret | {each["name"]: each["value"] for each in container["env"]}).items():
        monkeypatch.setenv(name, value)
    assert load_config().remediation.mode == mode


@pytest.mark.parametrize(("poll", "read_as"), [("never", None), ("1m", timedelta(minutes=1))])
def test_the_poll_reaches_driftd(poll, read_as):
    written = render(config=STATES | {"changes": {"poll": poll}})["ConfigMap"]["data"]["config.yaml"]
    assert Config(**yaml.safe_load(written)).changes.poll == read_as


def test_a_network_policy_without_peers_admits_nobody_and_leaves_egress_alone():
    policy = render(networkPolicy=ON)["NetworkPolicy"]["spec"]
    assert (policy["policyTypes"], policy.get("ingress")) == (["Ingress"], None)


def test_every_alert_watches_only_its_own_release_and_links_to_the_runbook():
    rules = all_rules("shop", alerts={"runbookUrl": "/wiki/driftd"})
    assert len(rules) == ALERTS.read_text().count("- alert:")
    for rule in rules:
        assert rule["expr"].count('job="shop-driftd", namespace="driftd"') == rule["expr"].count("driftd_") > 0
        assert rule["annotations"]["runbook_url"] == f"/wiki/driftd#{rule['alert'].lower()}"


def test_an_alert_can_be_changed_or_left_out():
    overrides = {"DriftdAbsent": {"enabled": False}, "DriftdScansStale": {"for": "1h", "labels": {"severity": "page"}}}
    rules = alerts(alerts={"labels": {"team": "platform"}, "overrides": overrides})
    assert "DriftdAbsent" not in rules
    assert rules["DriftdScansStale"]["for"] == "1h"
    assert rules["DriftdScansStale"]["labels"] == {"severity": "page", "team": "platform"}
    assert rules["DriftdStateStuck"]["labels"] == {"severity": "warning", "team": "platform"}


def test_an_override_reaches_both_rules_of_a_drift_alert():
    overrides = {"DriftdPoolDrift": {"enabled": False}, "DriftdLabelDrift": {"for": "1h", "labels": {"team": "a"}}}
    rules = all_rules(alerts={"overrides": overrides})
    assert [(rule["for"], rule["labels"]) for rule in rules if rule["alert"] in overrides] == [
        ("1h", {"severity": severity, "team": "a"}) for severity in ("critical", "warning")
    ]


@pytest.mark.parametrize(
    ("settings", "stale_after", "seconds"),
    [
        ({}, None, 1800),
        ({"schedule": {"interval": "1h30m"}, "timeout": "1.5m"}, None, 4 * 5400 + 90),
        ({"schedule": {"cron": "0 3 * * *"}}, "30d", 30 * 86400),
    ],
)
def test_staleness_follows_the_schedule(settings, stale_after, seconds):
    rules = alerts(config=STATES | settings, alerts={"staleAfter": stale_after})
    assert rules["DriftdScansStale"]["expr"].strip().endswith(f"> {seconds}")


GIT = {"repo": "git@git.example.com:acme/infra.git"}


def test_git_sync_fills_a_volume_that_the_daemon_only_reads_and_neither_gets_the_others_secrets():
    tokens = [{"secretRef": {"name": "git"}}]
    git = GIT | {"ref": "main", "sshSecret": "deploy-key", "envFrom": tokens}
    rendered = render(config={}, gitSync=git, google={"keySecret": {"name": "key"}})
    pod = pod_template(rendered["Deployment"])["spec"]
    [clone], [daemon, sidecar] = pod["initContainers"], pod["containers"]
    common = [f"--repo={GIT['repo']}", "--ref=main", "--period=30s", "--root=/git/root", "--link=/git/repo"]
    assert clone["args"] == [*common, "--one-time"]
    assert sidecar["args"] == [*common, "--max-failures=-1", "--error-file=/git/error"]
    for each in (clone, sidecar):
        assert (each["envFrom"], each["securityContext"]) == (tokens, daemon["securityContext"] | {"runAsUser": 65533})
        assert [mount["name"] for mount in each["volumeMounts"]] == ["git", "git-tmp", "git-ssh"]
    assert [mount for mount in daemon["volumeMounts"] if "git" in mount["name"]] == [
        {"name": "git", "mountPath": "/git", "readOnly": True}
    ]
    assert "envFrom" not in daemon
    [repo] = Config(**yaml.safe_load(rendered["ConfigMap"]["data"]["config.yaml"])).repos
    assert (str(repo.path), str(repo.sync_error_file)) == ("/git/repo", "/git/error")


def test_only_repos_in_the_checkout_get_its_error_file():
    repos = ["/git/repo/a", {"path": "/git/repo/b", "assume_unlocked": True}, "/git/repository"]
    config = yaml.safe_load(render(config={"repos": repos}, gitSync=GIT)["ConfigMap"]["data"]["config.yaml"])
    assert config["repos"] == [
        {"path": "/git/repo/a", "sync_error_file": "/git/error"},
        {"path": "/git/repo/b", "assume_unlocked": True, "sync_error_file": "/git/error"},
        {"path": "/git/repository"},
    ]


def test_git_sync_values_that_would_leak_or_do_nothing_are_refused():
    assert "credentials out" in refusal(gitSync={"repo": "https://token@git.example.com/infra.git"})
    assert "no gitSync.repo" in refusal(gitSync={"sshSecret": "deploy-key"})
    assert "nothing in /git/repo" in refusal(gitSync=GIT, config={"repos": ["infra"]})
