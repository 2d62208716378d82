"""Render the chart and the plain manifests, with no cluster and none of the user's settings."""

import json
import os
from tempfile import TemporaryDirectory

import yaml

from scripts.generate import CHART, HELM, RELEASE
from tests.e2e.background import run
from tests.e2e.terraform import tool

KUBECTL = "kubernetes-client-1.34.3/bin/kubectl"
LEAST = {"image": {"repository": "driftd"}, "config": {"states": ["gs://tfstate/**/*.tfstate"]}}


def offline(program, *arguments, **options):
    with TemporaryDirectory() as home:
        return run(tool(program), *arguments, env={"HOME": home}, **options)


def packaged(folder, **variables):
    """The chart as a release packages it."""
    path = f"{tool(HELM).parent}:{os.defpath}"
    run(RELEASE, "chart", folder, env={"HOME": str(folder), "PATH": path, **variables})
    [archive] = folder.glob("*.tgz")
    return archive


def by_kind(text):
    """The dashboard's ConfigMap goes by "Dashboard"."""
    manifests = filter(None, yaml.safe_load_all(text))
    return {"Dashboard" if "driftd.json" in each.get("data", {}) else each["kind"]: each for each in manifests}


def _template(values, release, expect):
    command = ["template", release, CHART, "--namespace=driftd", "--values=-"]
    return offline(HELM, *command, input=json.dumps(LEAST | values), expect=expect)


def render(release="driftd", **values):
    return by_kind(_template(values, release, expect=0).stdout)


def render_all(release="driftd", **values):
    """By kind and then name, since each shard has its own of some kinds."""
    kinds = {}
    for each in filter(None, yaml.safe_load_all(_template(values, release, expect=0).stdout)):
        kinds.setdefault(each["kind"], {})[each["metadata"]["name"]] = each
    return kinds


def refusal(**values):
    return _template(values, "driftd", expect=1).stderr


def kustomize(folder):
    return by_kind(offline(KUBECTL, "kustomize", folder).stdout)


def pod_template(workload):
    spec = workload["spec"]
    return spec["jobTemplate"]["spec"]["template"] if workload["kind"] == "CronJob" else spec["template"]
