"""The chart and the plain manifests, on a real API server."""

import json

import pytest
import yaml

from scripts.generate import CHART, DASHBOARD, manifests
from tests.e2e.chart import LEAST, packaged, pod_template
from tests.e2e.cluster import running_cluster

pytestmark = pytest.mark.xdist_group("cluster")

RESTRICTED = "pod-security.kubernetes.io/enforce"
PEER = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}
EVERYTHING = {
    "config": {
        "states": ["s3://tfstate/*.tfstate"],
        "schedule": {"interval": "1m"},
        "remediation": {"mode": "enforce", "actions": ["restore-labels"], "match": ["*"]},
    },
    "gitSync": {"repo": "git@git.example.com:acme/infra.git", "sshSecret": "deploy-key"},
    "imagePullSecrets": [{"name": "pull"}],
    "google": {"keySecret": {"name": "key"}},
    "env": [{"name": "AWS_REGION", "value": "us-east-1"}],
    "envFrom": [{"secretRef": {"name": "tokens"}}],
    "podLabels": {"team": "platform"},
    "podAnnotations": {"note": "kept"},
    "nodeSelector": {"pool": "tools"},
    "tolerations": [{"key": "tools", "operator": "Exists"}],
    "extraVolumes": [{"name": "ca", "configMap": {"name": "ca"}}],
    "extraVolumeMounts": [{"name": "ca", "mountPath": "/etc/ca"}],
    "serviceMonitor": {"enabled": True, "labels": {"release": "monitoring"}},
    "podMonitoring": {"enabled": True},
    "prometheusRule": {"enabled": True, "labels": {"release": "monitoring"}},
    "gkeRules": {"enabled": True},
    "dashboard": {"enabled": True},
    "networkPolicy": {"enabled": True, "from": [PEER], "egress": [{"ports": [{"port": 443}]}]},
}


def fields(**properties):
    return {"type": "object", "properties": properties}


def listed(**properties):
    return {"type": "array", "items": fields(**properties)}


def crd(group, kind, plural, spec):
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": fields(spec=spec)}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }


# Only the fields of the operators' definitions that the chart means to use.
TEXT = {"type": "string"}
LABELS = {"type": "object", "additionalProperties": TEXT}
MONITOR = {"selector": fields(matchLabels=LABELS), "endpoints": listed(port=TEXT, path=TEXT, interval=TEXT)}
RULE = {"alert": TEXT, "expr": TEXT, "for": TEXT, "labels": LABELS, "annotations": LABELS}
RULES = fields(groups=listed(name=TEXT, interval=TEXT, rules=listed(**RULE)))
CRDS = [
    crd("monitoring.coreos.com", "ServiceMonitor", "servicemonitors", fields(jobLabel=TEXT, **MONITOR)),
    crd("monitoring.coreos.com", "PrometheusRule", "prometheusrules", RULES),
    crd("monitoring.googleapis.com", "PodMonitoring", "podmonitorings", fields(**MONITOR)),
    crd("monitoring.googleapis.com", "Rules", "rules", RULES),
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.kubectl("create", "-f-", input=yaml.safe_dump_all(CRDS))
        cluster.kubectl("wait", "--for=condition=Established", "--timeout=120s", "crd", "--all")
        yield cluster


def test_the_chart_installs_and_upgrades_under_the_restricted_profile(cluster, tmp_path):
    chart = packaged(tmp_path)

    def deploy(values):
        cluster.helm("upgrade", "--install", "driftd", chart, "-n", "chart", "-f-", input=json.dumps(LEAST | values))
        template = pod_template(cluster.get("chart", "deployment/driftd"))
        cluster.admit("chart", template)
        return template

    cluster.kubectl("create", "namespace", "chart")
    cluster.kubectl("label", "namespace", "chart", f"{RESTRICTED}=restricted")
    first = deploy({})
    assert deploy({"dashboard": {"enabled": True}}) == first
    assert deploy({"config": EVERYTHING["config"]}) != first, "a change of settings must restart the pod"
    assert yaml.safe_load(cluster.get("chart", "configmap/driftd")["data"]["config.yaml"]) == EVERYTHING["config"]

    last = deploy(EVERYTHING)
    pod_labels, service = last["metadata"]["labels"].items(), cluster.get("chart", "service/driftd")
    assert service["spec"]["selector"].items() <= pod_labels
    assert cluster.get("chart", "podmonitoring/driftd")["spec"]["selector"]["matchLabels"].items() <= pod_labels
    assert cluster.get("chart", "networkpolicy/driftd")["spec"]["podSelector"]["matchLabels"].items() <= pod_labels
    monitor = cluster.get("chart", "servicemonitor/driftd")["spec"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    assert cluster.get("chart", "prometheusrule/driftd")["spec"] == cluster.get("chart", "rules/driftd")["spec"]
    assert cluster.get("chart", "configmap/driftd-dashboard")["data"]["driftd.json"] == DASHBOARD.read_text()

    assert last["spec"]["automountServiceAccountToken"] is False
    assert cluster.get("chart", "roles,rolebindings")["items"] == []
    last["spec"]["containers"][0]["securityContext"]["allowPrivilegeEscalation"] = True
    assert "violates PodSecurity" in cluster.admit("chart", last, expect=1).stderr

    cluster.helm("uninstall", "driftd", "-n", "chart")
    assert "deletionTimestamp" not in cluster.get("chart", "pvc/driftd")["metadata"]


def test_shards_are_added_and_removed_but_never_while_enforcing(cluster):
    def deploy(shards, mode, expect=0):
        values = LEAST | EVERYTHING | {"shards": shards, "config": LEAST["config"] | {"remediation": {"mode": mode}}}
        command = ["upgrade", "--install", "driftd", CHART, "-n", "shards", "-f-"]
        return cluster.helm(*command, input=json.dumps(values), expect=expect).stderr

    def live(kind):
        return {each["metadata"]["name"]: each for each in cluster.get("shards", kind)["items"]}

    def selected(selector, among):
        return [name for name, each in among.items() if selector.items() <= each["metadata"]["labels"].items()]

    cluster.kubectl("create", "namespace", "shards")
    cluster.kubectl("label", "namespace", "shards", f"{RESTRICTED}=restricted")
    deploy(2, "enforce")
    first_claims = {name: each["metadata"]["uid"] for name, each in live("pvc").items()}
    # No controller runs here, so this stands in for a pod that is slow to stop.
    old = pod_template(live("deployments")["driftd-shard-1"])
    old |= {"apiVersion": "v1", "kind": "Pod", "metadata": old["metadata"] | {"name": "old"}}
    cluster.kubectl("create", "-n", "shards", "-f-", input=json.dumps(old))

    assert "Deployment driftd still has shards: 2" in deploy(3, "enforce", expect=1)
    deploy(1, "dry-run")
    assert list(live("deployments")) == list(live("services")) == ["driftd"]
    deploy(3, "dry-run")
    assert "Pod old still has shards: 2" in deploy(3, "enforce", expect=1)
    cluster.kubectl("delete", "pod/old", "-n", "shards")
    deploy(3, "enforce")

    names = ["driftd", "driftd-shard-1", "driftd-shard-2"]
    deployments, services, claims = live("deployments"), live("services"), live("pvc")
    assert list(deployments) == list(services) == list(claims) == names
    assert {name: claims[name]["metadata"]["uid"] for name in names[:2]} == first_claims
    pods = {name: pod_template(each) for name, each in deployments.items()}
    for index, (name, pod) in enumerate(pods.items()):
        assert {"name": "DRIFTD_SHARD", "value": f"{index}/3"} in pod["spec"]["containers"][0]["env"]
        assert {"name": "ledger", "persistentVolumeClaim": {"claimName": name}} in pod["spec"]["volumes"]
        assert selected(deployments[name]["spec"]["selector"]["matchLabels"], pods) == [name]
        assert selected(services[name]["spec"]["selector"], pods) == [name]
    assert selected(live("podmonitorings")["driftd"]["spec"]["selector"]["matchLabels"], pods) == names
    assert selected(live("networkpolicies")["driftd"]["spec"]["podSelector"]["matchLabels"], pods) == names
    monitor = live("servicemonitors")["driftd"]["spec"]
    assert selected(monitor["selector"]["matchLabels"], services) == names
    assert {each["metadata"]["labels"][monitor["jobLabel"]] for each in services.values()} == {"driftd"}


@pytest.mark.parametrize(("variant", "workload"), [("daemon", "deployment/driftd"), ("cronjob", "cronjob/driftd-scan")])
def test_the_plain_manifests_apply_under_the_restricted_profile(cluster, variant, workload):
    assert cluster.kubectl("apply", "-k", manifests.FOLDER / variant).stderr == ""
    assert cluster.get("driftd", "namespace/driftd")["metadata"]["labels"][RESTRICTED] == "restricted"
    template = pod_template(cluster.get("driftd", workload))
    cluster.admit("driftd", template)
    settings = template["spec"]["volumes"][0]["configMap"]["name"]
    assert "states" in yaml.safe_load(cluster.get("driftd", f"configmap/{settings}")["data"]["config.yaml"])
