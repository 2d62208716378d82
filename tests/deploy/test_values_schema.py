"""The chart's schema takes the settings that driftd takes."""

import json
import re

import pytest
import yaml
from jsonschema import Draft7Validator

from driftd import Config
from scripts.generate import CHART, ROOT, manifests

SCHEMA = Draft7Validator(json.loads((CHART / "values.schema.json").read_text()))


def driftd_takes(settings):
    try:
        Config.model_validate(settings)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize("path", [ROOT / "config.example.yaml", manifests.FOLDER / "base" / "config.yaml"])
def test_the_example_settings_pass(path):
    written = yaml.safe_load(path.read_text())
    settings = {key: value for key, value in written.items() if key not in ("ledger", "listen", "shard")}
    assert driftd_takes(settings)
    SCHEMA.validate({"config": settings})


@pytest.mark.parametrize(
    ("settings", "valid"),
    [
        ({"states": ["a", {"source": "b", "projects": ["p"], "headers_from_env": {"Private-Token": "TOKEN"}}]}, True),
        ({"timeout": "1h30m", "absorbed_ttl": "1.5d", "schedule": {"cron": "*/10 * * * *"}}, True),
        ({"max_state_size": "1GiB", "checks": {"severity": {"label-*": "info"}}}, True),
        ({"max_state_size": 1024, "compute": None, "fail_on": None}, True),
        ({"ignore": [{"check": "label-*", "until": "2030-03-01"}]}, True),
        ({"remediation": {"mode": "enforce", "actions": ["detach-pool"], "grace": "0s", "max_actions": 0}}, True),
        ({"changes": {"source": "audit-logs", "poll": "1m30s", "logging_endpoint": "http://127.0.0.1:8080"}}, True),
        ({"changes": {"poll": "never"}}, True),
        ({"changes": {"poll": None}}, True),
        ({"services": "auto"}, True),
        ({"services": ["compute", "iam", "gke"], "endpoints": {"storage": "https://proxy.example/storage"}}, True),
        ({"services": "storage"}, False),
        ({"services": ["buckets"]}, False),
        ({"services": []}, False),
        ({"endpoints": {"compute": "https://proxy.example"}}, False),
        ({"changes": {"poll": "nevermore"}}, False),
        ({"changes": {"source": "logs"}}, False),
        ({"timeout": "never"}, False),
        ({"remediation": {"mode": "enforcing"}}, False),
        ({"remediation": {"actions": ["detach-pools"]}}, False),
        ({"state": ["a"]}, False),
        ({"states": "a"}, False),
        ({"states": [{"projects": ["p"]}]}, False),
        ({"timeout": "90"}, False),
        ({"schedule": {"every": "5m"}}, False),
        ({"schedule": {"interval": "PT5M"}}, False),
        ({"compute": {"concurrency": 0}}, False),
        ({"checks": {"severity": {"label-drift": "high"}}}, False),
        ({"ignore": [{"chek": "label-*"}]}, False),
    ],
)
def test_the_schema_and_driftd_agree(settings, valid):
    assert (SCHEMA.is_valid({"config": settings}), driftd_takes(settings)) == (valid, valid)


def test_every_value_in_the_schema_has_a_default():
    defaults = yaml.safe_load((CHART / "values.yaml").read_text())
    SCHEMA.validate(defaults)
    assert {*defaults, "global"} == set(SCHEMA.schema["properties"])


def test_the_values_show_every_repair_setting_with_driftds_default():
    text = re.sub(r"(?m)^    # (\w+: )", r"    \1", (CHART / "values.yaml").read_text())
    shown, defaults = yaml.safe_load(text)["config"]["remediation"], Config().remediation
    assert set(shown) == set(type(defaults).model_fields)
    assert Config(remediation=shown).remediation.model_dump() == defaults.model_dump()


@pytest.mark.parametrize("section", ["changes", "alerts"])
def test_the_values_show_every_setting_of_a_section_with_driftds_default(section):
    text = re.sub(r"(?m)^  # (changes:|alerts:|  \w+: )", r"  \1", (CHART / "values.yaml").read_text())
    shown, defaults = yaml.safe_load(text)["config"][section], getattr(Config(), section)
    assert set(shown) == set(type(defaults).model_fields)
    assert getattr(Config(**{section: shown}), section) == defaults
