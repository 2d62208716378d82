"""Files that are made from others. `make generate` writes them; a stale one fails a test."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm" / "driftd"
ALERTS = ROOT / "deploy" / "prometheus" / "alerts.yaml"
ALERTMANAGER = ROOT / "deploy" / "alertmanager" / "alertmanager.yaml"
DASHBOARD = ROOT / "deploy" / "grafana" / "dashboard.json"
RELEASE = ROOT / "scripts" / "release"
HELM = "kubernetes-helm-4.2.0/bin/helm"


def write(files: dict[Path, str]) -> None:
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
