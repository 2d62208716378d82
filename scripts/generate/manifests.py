"""The plain manifests: the chart as it renders by default, less what only Helm uses, and a CronJob of the same pod."""

import copy
import subprocess
from pathlib import Path
from typing import Any

import yaml

from scripts.generate import CHART, ROOT

Manifest = dict[str, Any]

FOLDER = ROOT / "deploy" / "kubernetes"
_HEADER = "# Written from helm/driftd by `make generate`. To change it, add a patch to kustomization.yaml.\n"


def files(helm: Path) -> dict[Path, str]:
    command = [helm, "template", "driftd", CHART, "--set", "image.repository=driftd,config.states={unused}"]
    rendered = {each["kind"]: each for each in yaml.safe_load_all(subprocess.check_output(command)) if each}
    for manifest in (*rendered.values(), rendered["Deployment"]["spec"]["template"]):
        _drop_helm_metadata(manifest["metadata"])
    # It would silently beat a `shard` in config.yaml.
    [container] = rendered["Deployment"]["spec"]["template"]["spec"]["containers"]
    container["env"] = [each for each in container["env"] if each["name"] != "DRIFTD_SHARD"]
    contents = {
        "base/serviceaccount.yaml": [rendered["ServiceAccount"]],
        "daemon/daemon.yaml": [rendered[kind] for kind in ("Deployment", "Service", "PersistentVolumeClaim")],
        "cronjob/cronjob.yaml": [_cronjob(rendered["Deployment"])],
    }
    return {FOLDER / name: _HEADER + yaml.safe_dump_all(each, sort_keys=False) for name, each in contents.items()}


def _drop_helm_metadata(metadata: Manifest) -> None:
    metadata.pop("namespace", None)
    metadata.pop("annotations", None)
    for label in ("helm.sh/chart", "app.kubernetes.io/managed-by", "driftd/install"):
        del metadata["labels"][label]


def _cronjob(deployment: Manifest) -> Manifest:
    template = copy.deepcopy(deployment["spec"]["template"])
    # Or the daemon's Service would select these pods too.
    template["metadata"]["labels"]["app.kubernetes.io/instance"] = "driftd-scan"
    pod = template["spec"]
    [container] = pod["containers"]
    for key in ("ports", "startupProbe", "livenessProbe", "readinessProbe"):
        del container[key]
    # Drift is a result, so only a gap or an error fails the Job.
    container["args"] = ["scan", "--format=json", "--fail-on=never"]
    container["env"] = [each for each in container["env"] if each["name"] not in ("DRIFTD_LEDGER", "DRIFTD_LISTEN")]
    container["volumeMounts"] = [each for each in container["volumeMounts"] if each["name"] != "ledger"]
    pod["volumes"] = [each for each in pod["volumes"] if each["name"] != "ledger"]
    pod["restartPolicy"] = "Never"
    # A scan retries its own requests. The deadline frees the schedule from a pod that never starts.
    job = {"backoffLimit": 0, "activeDeadlineSeconds": 1500, "template": template}
    return {
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": {"name": "driftd-scan", "labels": dict(template["metadata"]["labels"])},
        "spec": {"schedule": "*/30 * * * *", "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": job}},
    }
