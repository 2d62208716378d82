"""Odd settings either work, or get a message that names the cause."""

import re

import pytest

from driftd import ConfigError, load_config

HUGE = "9" * 400


def bomb(level):
    """Ten lines, each of which repeats the one before nine times."""
    lines = [f"- &a{n + 1} {level.format(', '.join([f'*a{n}'] * 9))}" for n in range(10)]
    return "\n".join(["ignore:", "- &a0 {id: a}", *lines, ""])


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "driftd.yaml").write_text(text)
        return load_config(tmp_path / "driftd.yaml")

    return load


def test_choices_are_read_in_any_case(load, monkeypatch):
    text = "fail_on: {}\nlog_level: {}\nchecks: {{severity: {{label-drift: {}}}}}\n"
    text += "remediation: {{mode: {}, actions: [{}]}}"
    words = ["CRITICAL", "Debug", "INFO", "Dry-Run", "DETACH-POOL"]
    assert load(text.format(*words)) == load(text.format(*map(str.lower, words)))
    monkeypatch.setenv("DRIFTD_FAIL_ON", "NEVER")
    monkeypatch.setenv("DRIFTD_REMEDIATION__ACTIONS", '["Detach-Pool"]')
    assert (load_config().fail_on, load_config().remediation.actions) == ("never", ["detach-pool"])


def test_flags_take_choices_in_any_case(estate, driftd):
    del estate.world[estate.vm("vm")]
    run = driftd(*estate.arguments(), "--fail-on=NEVER", "--log-level=Error", "--format=JSON")
    assert (run.code, len(run.report["findings"])) == (0, 1)
    assert driftd("journal", "--format=JSON").code == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ledger: ~nobody-here/l.db", "`ledger`: its home folder"),
        ('ledger: "a\\0b"', "`ledger`: a path cannot"),
        ("\ntimeout: !!timestamp soon", "line 2: the value does not fit its tag"),
        ("timeout: !!timestamp 2030-13-45", "line 1: the value does not fit its tag"),
        ("timeout: !!bool hush", "does not fit its tag"),
        ("timeout: !!int ''", "does not fit its tag"),
        ("timeout: !!float ''", "does not fit its tag"),
        ("timeout: !!map [a]", "line 1: expected a mapping"),
        ("timeout: !!set [a]", "line 1: expected a mapping"),
        ('timeout: "\\UFFFFFFFF"', "not valid YAML"),
        (bomb("[{}]") + "? *a10\n: 1", "aliases"),
        (bomb("[{}]"), "aliases"),
        (bomb("{{<<: [{}]}}"), "aliases"),
        ("? [a]\n: 1", "line 1: found unhashable key"),
        ("projects: [" + "[], " * 500 + "]", "And 490 more."),
        (f"max_state_size: {HUGE}GiB", "`max_state_size`"),
        ("max_state_size: !!float .inf", "`max_state_size`"),
        ("timeout: " + "999999d" * 2000, "`timeout`"),
        ("compute: {requests_per_minute: " + "9" * 5000 + "}", "`compute.requests_per_minute`"),
        ("listen: 127.0.0.1:" + "9" * 5000, "`listen`"),
        ("compute: {endpoint: 'http://127.0.0.1:" + "9" * 5000 + "'}", "`compute.endpoint`"),
        ("compute: {endpoint: 'http://127.0.0.1:99999'}", "`compute.endpoint`"),
        ("states: [{'https://user:hush@host/a'}]", "unknown key `states[0].https://host/a`"),
        ("{'user:hush@host': 1, 'user:hush@host': 2}", "given twice"),
        ("states: [{source: a, projects: [' ']}]", "`states[0].projects[0]`: it is blank"),
    ],
    ids=lambda value: value[-30:],
)
def test_what_cannot_work_is_explained(load, text, message):
    with pytest.raises(ConfigError, match=re.escape(message)) as error:
        load(text)
    assert "hush" not in str(error.value)


def test_a_deeply_nested_variable_is_explained(monkeypatch):
    monkeypatch.setenv("DRIFTD_STATES", "[" * 5000)
    with pytest.raises(ConfigError, match="DRIFTD_ variable"):
        load_config()


def test_tags_aliases_and_merges_work(load):
    config = load("max_state_size: !!int 5\nignore: [&a {id: a, until: !!timestamp 2030-03-01}, {<<: *a, id: b}]")
    assert (config.max_state_size, [(r.id, r.until.year) for r in config.ignore]) == (5, [("a", 2030), ("b", 2030)])


def test_a_huge_limit_is_no_limit(estate, driftd, monkeypatch):
    estate.vm("vm")
    for name in ("COMPUTE__REQUESTS_PER_MINUTE", "MAX_STATE_SIZE", "REMEDIATION__MAX_ACTIONS"):
        monkeypatch.setenv(f"DRIFTD_{name}", HUGE)
    assert driftd(*estate.arguments()).code == 0


@pytest.mark.parametrize("key", ["exclude_states: [{}]", "projects: [{}]", "remediation: {{match: [{}]}}"])
@pytest.mark.parametrize("blank", ["''", "null"])
def test_an_empty_entry_in_a_list_is_refused(load, key, blank):
    with pytest.raises(ConfigError, match=r"\[0\]"):
        load(key.format(blank))


@pytest.mark.parametrize("source", ["http://127.0.0.1:{}/state", "hcp://acme/shop"])
def test_an_endless_port_of_a_source_is_a_gap(estate, monkeypatch, source):
    monkeypatch.setenv("TF_CLOUD_HOSTNAME", "127.0.0.1:" + "9" * 5000)
    [gap] = estate.scan(source.format("9" * 5000)).gaps
    assert re.search("not a valid URL|no host name", gap.message)
