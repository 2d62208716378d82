import re
from datetime import timedelta
from pathlib import Path

import pytest
import yaml

from driftd import Config, ConfigError, load_config, scan
from driftd.checks import select, turned_off

EXAMPLE = Path(__file__).parents[2] / "config.example.yaml"


@pytest.fixture
def load(tmp_path):
    def load(text, overrides=None, encoding="utf-8"):
        (tmp_path / "driftd.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "driftd.yaml", overrides)

    return load


def keys(settings):
    return {key: keys(value) if isinstance(value, dict) else None for key, value in settings.items()}


def test_the_example_gives_every_key_with_its_default():
    assert load_config(EXAMPLE) == Config()
    assert keys(yaml.safe_load(EXAMPLE.read_text())) == keys(Config().model_dump())


def test_a_copy_of_the_example_leaves_the_log_level_to_each_command():
    assert "log_level" not in load_config(EXAMPLE).model_fields_set


def test_flags_beat_variables_which_beat_the_file(load, monkeypatch):
    monkeypatch.setenv("DRIFTD_COMPUTE__CONCURRENCY", "2")
    monkeypatch.setenv("DRIFTD_COMPUTE__ENDPOINT", "http://127.0.0.1:2")
    monkeypatch.setenv("DRIFTD_PROJECTS", '["a"]')
    monkeypatch.setenv("DRIFTD_PORT", "tcp://set-by-kubernetes")
    text = "compute: {concurrency: 1, retries: 1, endpoint: 'http://127.0.0.1:1'}"
    config = load(text, {"compute": {"endpoint": "http://127.0.0.1:3/compute/v1/"}})
    assert (config.compute.retries, config.compute.concurrency, config.projects) == (1, 2, ["a"])
    assert config.compute.endpoint == "http://127.0.0.1:3"


@pytest.mark.parametrize(
    ("written", "flags", "off"),
    [
        ("disable: [label-drift]", {"enable": ["label-*"]}, []),
        ("enable: [label-drift]", {"disable": ["label-*"]}, ["label-drift", "label-unmanaged"]),
        ("disable: [label-drift]", {"disable": ["template-orphaned"]}, ["label-drift", "template-orphaned"]),
        ("disable: ['*']", {"enable": ["*"]}, []),
    ],
)
def test_flags_turn_checks_on_and_off_on_top_of_the_file(load, written, flags, off):
    checks = load(f"checks: {{{written}}}", {"checks": flags}).checks
    assert list(turned_off(select(checks.enable, checks.disable))) == off


def test_an_interval_flag_replaces_the_files_cron(load):
    assert load("schedule: {cron: '@daily'}", {"schedule": {"interval": "1m"}}).schedule.cron is None


def test_a_rules_source_matches_as_the_file_gives_it(load, tmp_path):
    config = load("states: [theirs.tfstate]\naccept_gaps: [{source: theirs.tfstate}]\nledger: l.db")
    assert (scan(config).complete, config.ledger) == (True, tmp_path / "l.db")


def test_paths_are_relative_to_the_file(load, tmp_path):
    config = load("states: [a/*.tfstate, {source: ../b}, '-']\nexclude_states: [a/old*, '*/tmp/*']")
    assert [state.source for state in config.states] == [f"{tmp_path}/a/*.tfstate", f"{tmp_path.parent}/b", "-"]
    assert config.exclude_states == [f"{tmp_path}/a/old*", "*/tmp/*"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_windows_files_read_like_clean_ones(load, encoding):
    config = load("timeout: 1m30s\r\nignore:\r\n  - {check: label-*, note: Größe}\r\n", encoding=encoding)
    assert (config.timeout, config.ignore[0].note) == (timedelta(seconds=90), "Größe")


def test_an_empty_file_or_section_means_the_defaults(load):
    assert load("") == load("ignore:\ncompute:\nchecks:\n  disable:\n") == Config()


def test_what_looks_like_a_number_stays_text(load):
    assert [rule.id for rule in load("ignore: [{id: 012345670123}, {id: 1234e5678901}]").ignore] == [
        "012345670123",
        "1234e5678901",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stats: []", "unknown key `stats`; the nearest valid key is `states`"),
        ("stats:", "unknown key `stats`"),
        ("compute: {endpiont: x}", "`compute.endpiont`; the nearest valid key is `endpoint`"),
        ("ignore: [{check: '*', adress: x}]", "`ignore[0].adress`; the nearest valid key is `address`"),
        ("states: [{source: a, project: b}]", "`states[0].project`; the nearest valid key is `projects`"),
        ("ignore: [{note: all}]", "at least one key"),
        ("ignore: [{check: label-drif}]", "the nearest is `label-drift`"),
        ("accept_gaps: [{reason: denied}]", "matches no gap reason"),
        ("checks: {severity: {label-drift: fatal}}", "`checks.severity.label-drift`"),
        ("timeout: 90", "such as 90s"),
        ("ignore: [{id: a, until: 01/03/2030}]", "YYYY-MM-DD"),
        ("schedule: {interval: 1m, cron: '@daily'}", "not both"),
        ("schedule: {cron: '* * * *'}", "five fields"),
        ("schedule: {cron: '0 0 30 2 *'}", "never comes"),
        ("schedule: {cron: '0 0 * * 8'}", "0 to 7"),
        ("listen: 8080", "host and port"),
        ("timeout: 0s", "`timeout`"),
        ("compute: {endpoint: 'https://user:hush@host'}", "no user or query"),
        ("compute: {endpoint: 'http://host:hush'}", "`compute.endpoint`"),
        ("checks: {enable: 5, disable: [label-drift]}", "`checks.enable`"),
        ("ignore: []\nignore: []", "line 2: `ignore` is given twice"),
        ("states: ['https://user:hush@host", "not valid YAML on line 1"),
        ("- a", "must be a map"),
        ("a: " + "[" * 5000, "nested too deeply"),
        ("a: &a {b: *a}", "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_setting_is_named_without_its_value(load, text, message):
    with pytest.raises(ConfigError, match=re.escape(message)) as error:
        load(text)
    assert "driftd.yaml" in str(error.value)
    assert "hush" not in str(error.value)


@pytest.mark.parametrize(("name", "value"), [("DRIFTD_PROJECTS", "a,b"), ("DRIFTD_COMPUTE__ENDPIONT", "x")])
def test_a_wrong_variable_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ConfigError, match="DRIFTD_ variable"):
        load_config()
