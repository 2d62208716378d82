"""What is made from another file, or repeats one, agrees with it."""

import re

import pytest
import yaml

import driftd
from driftd.catalog.records import service_records
from scripts.generate import ALERTS, CHART, ROOT, chart, coverage, role

FILES = chart.files() | role.files() | coverage.files()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_generated_file_is_not_stale(path):
    assert path.read_text() == FILES[path], "run `make generate`"


@pytest.mark.parametrize("service", ["compute", *service_records()])
def test_nine_in_ten_of_the_fields_that_an_api_returns_are_compared(service):
    share = coverage.share_of(service)
    assert share.total
    assert share.compared >= 0.9 * share.returned


def test_the_chart_deploys_this_version():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == driftd.__version__


def test_the_pod_runs_as_the_images_user():
    pod = yaml.safe_load((CHART / "values.yaml").read_text())["podSecurityContext"]
    assert f"\nUSER {pod['runAsUser']}:{pod['runAsGroup']}\n" in (ROOT / "deploy" / "Dockerfile").read_text()


def test_each_alert_links_to_its_own_section_of_the_runbook():
    rules = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
    sections = re.findall(r"^## (Driftd\w+)$", (ROOT / "docs" / "runbook.md").read_text(), flags=re.M)
    links = {rule["alert"]: rule["annotations"]["runbook_url"] for rule in rules}
    assert links == {name: f"docs/runbook.md#{name.lower()}" for name in sections}
