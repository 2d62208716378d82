"""Wherever a repository keeps a state, it is compared or gives a gap."""

import base64
import hashlib

import pytest

from tests.estate import DRIFT_ONLY, found, scan
from tests.terraform.code.tree import PROVIDER, backend, initialised, read, resource, write

UNIT = 'include "root" {\n  path = find_in_parent_folders("root.hcl")\n}\n'
STACK = 'unit "vm" {\n  source = "${get_repo_root()}/catalog/vm"\n  path   = %s\n}\n'
MISSING = [("resource-missing", "gone")]


@pytest.fixture
def scanned(estate):
    """Scans a repository with a clean root, and with a state at the given path whose VM was deleted."""

    def run(files, state, **settings):
        estate.resources = []
        estate.vm("kept")
        estate.save("repo/clean/terraform.tfstate", lineage="clean")
        estate.resources = []
        del estate.world[estate.vm("gone")]
        estate.save(state)
        top = write(estate.folder / "repo", {"clean/main.tf": resource("kept")} | files)
        return scan(estate.sim.url, [], repos=[top], checks=DRIFT_ONLY, **settings)

    return run


def run_in(folder, state, file="terragrunt.hcl", text=UNIT):
    stored = initialised("local", path=str(state))
    return {
        f"{folder}/{file}": text,
        f"{folder}/main.tf": resource("gone"),
        f"{folder}/.terraform/terraform.tfstate": stored,
    }


@pytest.mark.parametrize(
    ("files", "state"),
    [
        ({".infra/main.tf": PROVIDER}, ".infra/terraform.tfstate"),
        ({".github/deploy/main.tf": backend("local", path="../../../out.json")}, "../out.json"),
        ({}, "old/terraform.tfstate"),
        ({}, "states/prod.tfstate"),
        ({}, "old/terraform.tfstate.d/blue/terraform.tfstate"),
        ({}, "clean/prod.tfstate"),
        ({"old/.terraform/terraform.tfstate": initialised("local", path="state.json")}, "old/state.json"),
        ({"clean/.terraform-prod/terraform.tfstate": initialised("local", path="state.json")}, "clean/state.json"),
        *(
            (
                {"clean/backend.tf": backend("local"), "clean/envs/a.hcl": 'path = "terraform.tfstate"', name: text},
                "clean/p",
            )
            for name, text in {
                "clean/envs/prod.hcl": 'path = "p"',
                "clean/.config/a/b/c/d/prod": 'path = "p"',
                "clean/prod.json": {"path": "p"},
                "envs/prod.hcl": 'path = "p"',
            }.items()
        ),
        (
            {"app/main.tf": backend("local", path="p"), "app/a.tfbackend": 'path = "../clean/terraform.tfstate"'},
            "app/p",
        ),
    ],
)
def test_a_state_is_compared_wherever_it_lies(scanned, files, state):
    report = scanned(files, f"repo/{state}")
    assert (found(report), report.gaps) == (MISSING, ())


@pytest.mark.parametrize(
    ("unit", "file", "more"),
    [
        ("live", "terragrunt.hcl.json", {}),
        ("live/.terragrunt-stack/vm", "terragrunt.hcl", {"live/terragrunt.stack.hcl": STACK % '"vm"'}),
        ("live/.terragrunt-stack/vm", "terragrunt.hcl", {"live/terragrunt.stack.hcl": STACK % "local.name"}),
    ],
)
def test_a_terragrunt_unit_is_a_gap_until_it_is_initialised(estate, scanned, unit, file, more):
    text = "{}" if file.endswith("json") else UNIT
    files = {f"{unit}/{file}": text} | more | ({"catalog/vm/terragrunt.hcl": UNIT} if more else {})
    [gap] = scanned(files, "outside.tfstate").gaps
    assert gap.source.endswith(unit)
    report = scanned(
        run_in(f"{unit}/.terragrunt-cache/x/y", estate.folder / "outside.tfstate", file, text), "outside.tfstate"
    )
    assert (found(report), report.gaps) == (MISSING, ())


@pytest.mark.parametrize(
    "files",
    [
        {"live/terragrunt.stack.hcl": STACK % '"vm"'},
        {"live/terragrunt.stack.hcl": STACK % "local.name"},
        {"live/terragrunt.stack.hcl": "{{"},
        {
            "live/terragrunt.stack.hcl": (STACK % '"inner"').replace("unit", "stack"),
            "live/.terragrunt-stack/inner/terragrunt.stack.hcl": STACK % '"vm"',
        },
        {"live/main.tf": resource("gone"), "live/terraform.tfvars": "size = 1"},
        {"live/main.tf": backend("gcs", bucket="b"), "live/envs/prod.hcl": 'prefix = "prod'},
    ],
)
def test_what_cannot_be_located_is_a_gap(scanned, files):
    report = scanned(files, "outside.tfstate")
    assert (report.exit_code(), ["/repo/live" in gap.source for gap in report.gaps]) == (2, [True])


def test_a_link_to_a_root_outside_the_repository_is_a_gap(estate, scanned):
    write(estate.folder, {"outside/main.tf": PROVIDER, "repo/README.md": ""})
    (estate.folder / "repo/link").symlink_to(estate.folder / "outside")
    assert ["is a link to a root" in gap.message for gap in scanned({}, "outside/terraform.tfstate").gaps] == [True]


def test_a_unit_above_other_units_is_a_root(tmp_path):
    files = {"root.hcl": "", "vpc/terragrunt.hcl": UNIT, "vpc/subnet/terragrunt.hcl": UNIT}
    assert [root.folder.name for root in read(tmp_path, files).roots] == ["vpc", "subnet"]


def test_a_file_of_variables_or_of_another_tool_is_no_backend(tmp_path):
    files = {
        "main.tf": backend("gcs", bucket="b", prefix="own") + 'variable "prefix" {}\n',
        "envs/prod.tfvars": 'prefix = "shop"',
        "image.pkrvars.hcl": 'bucket = "images"\nzone = "a"',
        "package.json": {"path": "x"},
    }
    assert [root.states.source.source for root in read(tmp_path, files).roots] == ["gs://b/own/*.tfstate"]


def test_what_exclude_states_keeps_out_of_the_search_is_named(tmp_path):
    files = {"a/main.tf": PROVIDER, "docs/index.md": "", "old.tfstate": "{}"}
    repository = read(tmp_path, files, exclude_states=["*/a", "*/docs", "*/old.tfstate"])
    assert (sorted(repository.left_out), repository.loose_states) == ([f"{tmp_path}/a", f"{tmp_path}/old.tfstate"], [])


@pytest.mark.parametrize("variable", ["TG_DOWNLOAD_DIR", "TERRAGRUNT_DOWNLOAD", "TERRAGRUNT_DOWNLOAD_DIR"])
@pytest.mark.parametrize("cache", ["cache", "repo/cache"])
def test_a_shared_cache_gives_each_unit_its_own_state_and_no_other(estate, scanned, monkeypatch, variable, cache):
    monkeypatch.setenv(variable, str(estate.folder / cache))
    digest = hashlib.sha1(bytes(estate.folder / "repo/prod"), usedforsecurity=False).digest()
    own = base64.urlsafe_b64encode(digest).decode().rstrip("=")
    write(estate.folder, run_in(f"{cache}/{own}/source", estate.folder / "outside.tfstate"))
    report = scanned({"prod/terragrunt.hcl": UNIT, "dev/terragrunt.hcl": UNIT}, "outside.tfstate")
    assert (found(report), [gap.source for gap in report.gaps]) == (MISSING, [str(estate.folder / "repo/dev")])


@pytest.mark.parametrize("is_relative", [True, False])
def test_a_moved_cache_is_found_after_the_checkout_has_moved(estate, scanned, monkeypatch, is_relative):
    cache = estate.folder / ("repo/prod/.cache" if is_relative else "cache")
    monkeypatch.setenv("TG_DOWNLOAD_DIR", ".cache" if is_relative else str(cache))
    write(cache, run_in("of-another-path/source", estate.folder / "outside.tfstate"))
    report = scanned({"prod/terragrunt.hcl": UNIT}, "outside.tfstate")
    assert (found(report), report.gaps) == (MISSING, ())


def test_a_root_is_found_below_more_folders_than_python_recurses(tmp_path):
    folders = [tmp_path]
    for _ in range(1100):
        folders.append(folders[-1] / "d")
        folders[-1].mkdir()
    (file := folders[-1] / "main.tf").write_text(backend("gcs", bucket="b"))
    try:
        assert [root.folder for root in read(tmp_path).roots] == [folders[-1]]
    finally:
        # pytest's own clean-up recurses.
        file.unlink()
        for folder in reversed(folders[1:]):
            folder.rmdir()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"main.tf": backend("gcs", bucket="b", prefix="p"), "terraform.tfstate": ""}, True),
        ({"main.tf": backend("gcs", bucket="b", prefix="p"), "terraform.tfstate": "{}"}, False),
        ({"main.tf": backend("gcs", bucket="b")}, False),
        ({"main.tf": backend("http", address="https://h/s", username="u")}, False),
        ({"main.tf": PROVIDER}, False),
    ],
)
def test_a_root_may_be_unapplied_only_if_its_state_could_be_nowhere_else(tmp_path, files, expected):
    assert [root.source.may_be_unapplied for root in read(tmp_path, files).roots] == [expected]


def test_a_root_with_values_for_environments_that_only_flags_select_says_so(tmp_path):
    stored = initialised("gcs", bucket="b", prefix="dev")
    assert read(tmp_path, {"main.tf": backend("gcs"), ".terraform/terraform.tfstate": stored}).notes == []
    [note] = read(tmp_path, {"prod.tfvars": "size = 2"}).notes
    assert "only the environment that is initialised was read" in note
