"""The examples that people copy meet the rules of the services that they are for."""

import pytest
import yaml

from scripts.generate import ALERTMANAGER
from tests.release.github import EXAMPLES

WORKFLOWS = [pytest.param(yaml.safe_load(path.read_text()), id=path.name) for path in sorted(EXAMPLES.iterdir())]


def keys(node):
    if isinstance(node, dict):
        return {*node, *keys(list(node.values()))}
    return {key for each in node for key in keys(each)} if isinstance(node, list) else set()


@pytest.mark.parametrize("workflow", WORKFLOWS)
def test_a_workflow_may_sign_in_and_upload_sarif_in_a_private_repository(workflow):
    needed = {"actions": "read", "contents": "read", "id-token": "write", "security-events": "write"}
    assert workflow["permissions"] == needed


def test_the_slack_example_needs_no_file_since_gkes_alertmanager_can_mount_none():
    settings = yaml.safe_load(ALERTMANAGER.read_text())
    assert [key for key in keys(settings) if key.endswith("_file") or key == "templates"] == []
    assert settings["global"]["slack_api_url"].startswith("https://")
