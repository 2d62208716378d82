"""`discover` prints what a daemon needs, once, and names what it leaves out."""

import pytest
import yaml

from tests.terraform.code.tree import PROVIDER, backend, call, resource, write

GITHUB = resource("repo", kind="github_repository")


@pytest.fixture
def discover(tmp_path, monkeypatch, driftd):
    def run(files, folder="."):
        monkeypatch.chdir(write(tmp_path, files))
        result = driftd("discover", folder)
        return yaml.safe_load(result.out), " ".join(result.err.split())

    return run


def remote(prefix):
    return backend("gcs", bucket="b", prefix=prefix)


def sources(settings):
    return [each["source"] for each in settings["states"]]


@pytest.mark.parametrize("is_given_whole", [False, True])
def test_paths_are_relative_to_the_current_folder(discover, tmp_path, is_given_whole):
    settings, _ = discover({"a/main.tf": PROVIDER + resource("vm", "all")}, tmp_path if is_given_whole else ".")
    assert sources(settings) == ["a/terraform.tfstate"]
    assert str(tmp_path) not in str(settings)


def test_roots_that_share_a_state_give_one_source_and_each_rule_once(discover):
    shared = remote("net") + call("far", "acme/far/google")
    settings, notes = discover({"a/main.tf": shared + resource("one", "all"), "b/main.tf": shared + resource("two")})
    assert sources(settings) == ["gs://b/net/*.tfstate"]
    assert [rule["block"] for rule in settings["ignore"]] == ["module.*", "google_compute_instance.one"]
    assert "a and b name the same state" in notes


def test_unread_modules_share_a_rule_unless_it_would_cover_a_block_that_was_read(discover):
    far = call("x", "acme/x/google") + call("y", "acme/y/google")
    files = {
        "a/main.tf": remote("a") + far + call("own", "../modules/own"),
        "b/main.tf": remote("b") + far,
        "modules/own/main.tf": far + resource(),
    }
    blocks = [rule["block"] for rule in discover(files)[0]["ignore"]]
    assert blocks == ["module.x.*", "module.y.*", "module.own.module.*", "*"]


def test_a_root_is_left_out_only_if_nothing_suggests_google_resources(discover):
    files = {
        "github/main.tf": "# Copyright Google LLC\n" + remote("github") + GITHUB,
        "data/main.tf": remote("data") + GITHUB + 'data "google_compute_instance_template" "t" {}\n',
        "emptied/main.tf": remote("emptied"),
        "inner/main.tf": remote("inner") + call("m", "../modules/m"),
        "modules/m/main.tf": resource(),
        "provider/main.tf": remote("provider") + GITHUB + PROVIDER,
        "state/main.tf": GITHUB,
        "state/terraform.tfstate": {"resources": [{"type": "google_compute_firewall"}]},
        "unread/main.tf": remote("unread") + call("far", "acme/far/any"),
    }
    settings, notes = discover(files)
    kept = [source.removeprefix("gs://b/").partition("/")[0] for source in sources(settings)]
    assert kept == ["data", "emptied", "inner", "provider", "state", "unread"]
    assert "no Google resources is left out: github." in notes


def test_a_folder_that_nothing_calls_is_named_and_a_module_is_no_root(discover):
    files = {
        "live/main.tf": remote("live") + call("used", "../shared"),
        "shared/main.tf": resource(),
        "stages/net/main.tf": resource(),
        "tests/net/main.tf": call("net", "../../stages/net"),
        "modules/gateway/main.tf": PROVIDER + resource(),
    }
    settings, notes = discover(files)
    assert sources(settings) == ["gs://b/live/*.tfstate"]
    assert (notes.count("nothing calls it"), "stages/net has resources" in notes) == (1, True)
    assert "not taken for a root: modules/gateway." in notes
