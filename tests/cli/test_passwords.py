"""A password in a source never shows, however its URL is mistyped. A path that resembles one still works."""

import json
import shutil

import pytest

from driftd import load_config
from driftd.report import Format, render

URL = "https://user:hush@127.0.0.1:1/state"
MISTYPED = [
    f" {URL}",
    f"\ufeff{URL}\n",
    f'"{URL}"',
    f"'{URL}'",
    f"git::{URL}",
    f"address={URL}",
    f"envs/a.tfstate,{URL}",
    f"./{URL}",
    "my-store://user:hush@127.0.0.1/state",
    "https:/user:hush@127.0.0.1/state",
    "https:/hush@127.0.0.1/state",
    "https//user:hush@127.0.0.1/state",
    "https:user:hush@127.0.0.1/state",
    "https:\\\\user:hush@127.0.0.1\\state",
    "//user:hush@127.0.0.1/state",
    "user:hush@127.0.0.1/state",
    "hush@127.0.0.1:1/state",
    "hush@gitlab/state/x",
    "hush@gitlab",
    "//hush@gitlab/x.tfstate",
    "hush@[::1]/state",
    "url=/user:hush@gitlab",
    " https://127.0.0.1/state?hush",
    "'https://127.0.0.1/state#hush'",
    "user:hush/hush?hush#hush@hush@127.0.0.1/state",
    "me@example.com:hush@127.0.0.1/*",
    " https://127.0.0.1/state?token=hush",
    "127.0.0.1/state?token=hush@hush",
]
PATHS = ["team@prod/a.tfstate", "10:30/a.tfstate", "envs/a:b@c/a.tfstate", "a:b@c/a.tfstate", "a:b@c.tfstate"]


def written(estate, **settings):
    (estate.folder / "driftd.yaml").write_text(json.dumps(settings))
    return estate.folder / "driftd.yaml"


@pytest.mark.parametrize("source", MISTYPED)
def test_no_report_log_or_ledger_has_the_password(estate, driftd, monkeypatch, source):
    estate.vm("vm")
    ledger = estate.folder / "ledger.db"
    scan = ("scan", f"--endpoint={estate.sim.url}", f"--ledger={ledger}", "--log-level=debug", "--format=json")
    config = written(estate, states=[source], exclude_states=[source])
    runs = [
        driftd(*scan, estate.save(), f"--state={source}"),
        driftd(*scan, f"--plan={source}", "--format=prometheus"),
        driftd(*scan, f"--config={config}"),
        driftd("check-plan", "--offline", source),
    ]
    monkeypatch.setenv("DRIFTD_STATES", json.dumps([source]))
    runs.append(driftd(*scan))
    for run in runs:
        assert (run.code, "hush" in run.out + run.err, "mistyped" in run.out + run.err) == (2, False, True)
    assert not any(b"hush" in path.read_bytes() for path in estate.folder.glob("ledger.db*"))
    assert "hush" not in repr(load_config(config))


def test_no_format_has_the_password(estate):
    estate.vm("vm")
    report = estate.scan(estate.save(), *MISTYPED)
    assert [form for form in Format if "hush" in render(report, form)] == []


@pytest.mark.parametrize("flag", ["--config", "--ledger", "--output", "--project"])
@pytest.mark.parametrize("scheme", ["postgres://", ""])
def test_a_url_given_for_something_else_is_refused_without_its_password(estate, driftd, monkeypatch, flag, scheme):
    monkeypatch.chdir(estate.folder)
    estate.vm("vm")
    run = driftd(*estate.arguments(), f"{flag}={scheme}user:hush@127.0.0.1/db")
    assert (run.code, "hush" in run.out + run.err, list(estate.folder.glob("*:*"))) == (2, False, [])


@pytest.mark.parametrize("path", PATHS)
def test_a_real_path_keeps_working_under_its_name(estate, driftd, monkeypatch, path):
    estate.vm("vm")
    (estate.folder / path).parent.mkdir(parents=True, exist_ok=True)
    shutil.move(estate.save(), estate.folder / path)

    def names(*arguments):
        run = driftd("scan", f"--endpoint={estate.sim.url}", "--format=json", *arguments)
        assert run.code == 0
        return [state["source"] for state in run.report["states"]]

    glob = path.replace(".tfstate", ".*")
    assert names(f"--config={written(estate, states=[path])}") == [str(estate.folder / path)]
    assert names(f"--config={written(estate, states=[glob])}") == [str(estate.folder / path)]
    config = load_config(written(estate, exclude_states=[f"{path}.old"], ledger=f"{path}.db"))
    assert (config.exclude_states, config.ledger) == ([f"{estate.folder}/{path}.old"], estate.folder / f"{path}.db")
    monkeypatch.chdir(estate.folder)
    assert names(path) == names(glob) == [path]


@pytest.mark.parametrize("path", [*PATHS[1:3], "./team@prod/a.tfstate", "./a:b@c.tfstate"])
def test_a_missing_path_keeps_its_name(estate, path):
    [gap] = estate.scan(path).gaps
    assert (gap.source, "does not exist" in gap.message) == (path.removeprefix("./"), True)


def test_a_missing_state_keeps_its_name_in_a_folder_that_resembles_a_url(estate, monkeypatch):
    monkeypatch.chdir(estate.folder)
    (estate.folder / "team@prod").mkdir()
    [gap] = estate.scan("team@prod/a.tfstate").gaps
    assert gap.message.startswith("team@prod/a.tfstate does not exist")
