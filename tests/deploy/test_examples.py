"""The examples that people copy meet the rules of the services that they are for."""

import re

import pytest
import yaml

from scripts.generate import ALERTMANAGER, ROOT

UPLOADS = [
    pytest.param(yaml.safe_load(block), id=page.name)
    for page in sorted(ROOT.glob("docs/*.md"))
    for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), flags=re.S)
    if "upload-sarif" in block
]


def keys(node):
    if isinstance(node, dict):
        return {*node, *keys(list(node.values()))}
    return {key for each in node for key in keys(each)} if isinstance(node, list) else set()


@pytest.mark.parametrize("workflow", UPLOADS)
def test_a_workflow_may_upload_sarif_in_a_private_repository(workflow):
    needed = {"actions": "read", "contents": "read", "security-events": "write"}
    assert needed.items() <= workflow["permissions"].items()


def test_the_slack_example_needs_no_file_since_gkes_alertmanager_can_mount_none():
    settings = yaml.safe_load(ALERTMANAGER.read_text())
    assert [key for key in keys(settings) if key.endswith("_file") or key == "templates"] == []
    assert settings["global"]["slack_api_url"].startswith("https://")
