"""Every flag either changes the settings, or is listed here as one that its command acts on itself."""

import sys
from pathlib import Path

import pytest
import typer

from driftd.cli.commands import app
from driftd.config import load

OWN = {
    "--config",
    "--details",
    "--format",
    "--output",
    "--plan",
    "--lock-file",
    "--offline",
    "--apply",
    "--yes",
    "--action",
    "--finding",
    "--write-baseline",
    "--for",
    "--note",
    "--remove",
}
SETTINGS = {
    "--state=a": {"states": ["a"]},
    "--repo=a": {"repos": [Path("a")]},
    "--trust-host=a": {"trusted_hosts": ["a"]},
    "--project=a": {"projects": ["a"]},
    "--shard=1/2": {"shard": "1/2"},
    "--endpoint=a": {"compute": {"endpoint": "a"}},
    "--enable=a": {"checks": {"enable": ["a"]}},
    "--disable=a": {"checks": {"disable": ["a"]}},
    "--timeout=1s": {"timeout": "1s"},
    "--fail-on=never": {"fail_on": "never"},
    "--ledger=a": {"ledger": Path("a")},
    "--baseline=a": {"baseline": Path("a")},
    "--listen=a": {"listen": "a"},
    "--interval=1s": {"schedule": {"interval": "1s"}},
    "--log-level=error": {"log_level": "error"},
    "--match=a": {"remediation": {"match": ["a"]}},
    "--complete-project=a": {"remediation": {"complete_projects": ["a"]}},
    "--max-actions=0": {"remediation": {"max_actions": 0}},
    "--allow-empty-pool": {"remediation": {"allow_empty_pool": True}},
}
REQUIRED = {"ack": ["id"], "undo": ["id", "--yes"], "check-plan": ["plan"], "explain": ["0123456789ab"]}
FLAGS = [
    (name, parameter.opts[0])
    for name, command in typer.main.get_command(app).commands.items()
    for parameter in command.params
    if parameter.param_type_name == "option" and parameter.opts[0] not in OWN and name != "demo"
]


@pytest.mark.parametrize(("command", "flag"), FLAGS)
def test_a_flag_reaches_its_setting(driftd, monkeypatch, command, flag):
    [given] = [each for each in SETTINGS if each.partition("=")[0] == flag]
    seen = []
    monkeypatch.setattr(load, "load_config", lambda _, overrides: seen.append(overrides) or sys.exit())
    driftd(command, *REQUIRED.get(command, ()), given)
    assert seen == [SETTINGS[given]]
