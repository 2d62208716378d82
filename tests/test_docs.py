"""The docs' tables are held against the code."""

import re
from pathlib import Path

import pytest

from driftd import Reason, load_config
from driftd.catalog.compute.switches import SWITCHES
from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.checks import CHECKS
from driftd.ledger.migrations import MIGRATIONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def anchors(path):
    """As GitHub makes them from the headings."""
    prose = re.sub(r"```.*?```", "", path.read_text(), flags=re.S)
    headings = re.findall(r"^#+ (.*)", prose, flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_check_is_listed_with_its_severity():
    for check in CHECKS.values():
        assert f"| `{check.name}` | {' or '.join(check.severities)} |" in page("checks.md") + page("check-plan.md")


@pytest.mark.parametrize(
    ("name", "terms"),
    [
        ("coverage.md", [name.removeprefix("google_compute_") for name in TERRAFORM_TYPES]),
        ("scanning.md", list(Reason)),
    ],
)
def test_reference_pages_name_everything(name, terms):
    assert [term for term in terms if f"`{term}`" not in page(name)] == []


def test_every_switch_is_listed():
    assert [key for key in SWITCHES if f"`{key}`" not in page("checks.md").lower()] == []


def test_the_settings_shown_are_valid(tmp_path):
    blocks = re.findall(r"```yaml\n(.*?)```", page("configuration.md"), flags=re.S)
    for block in blocks:
        (tmp_path / "config.yaml").write_text(block)
        assert load_config(tmp_path / "config.yaml") != load_config()
    assert blocks


@pytest.mark.parametrize("path", sorted({*PAGES, *ROOT.glob("*.md")}), ids=lambda path: path.name)
def test_relative_links_lead_somewhere(path):
    def leads_somewhere(file, anchor):
        target = path.parent / (file or path.name)
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text())
    assert [link for link in links if not leads_somewhere(*link)] == []


def test_the_pages_that_other_files_name_exist():
    files = [ROOT / "config.example.yaml", *ROOT.glob("deploy/**/*.yaml"), *ROOT.glob("helm/**/*.yaml")]
    named = {name for file in files for name in re.findall(r"docs/[\w-]+\.md", file.read_text())}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", (ROOT / "README.md").read_text(), flags=re.M)
    assert sorted(ROOT / name for name in listed) == PAGES[1:]


def test_the_runbooks_table_has_every_alert():
    table, *sections = page("runbook.md").split("\n## ")
    assert sorted(re.findall(r"\(#(driftd\w+)\)", table)) == sorted(each.split()[0].lower() for each in sections)


def test_the_ledgers_format_is_the_one_described():
    assert f"format is version {len(MIGRATIONS)}," in page("upgrading.md")


def test_the_readme_shows_what_the_demo_prints(driftd):
    def without_action_ids(text):
        return re.sub(r"(?m)^(revert .*)\w{12}$", r"\1", text)

    samples = re.findall(r"```text\n(.*?)```", without_action_ids((ROOT / "README.md").read_text()), flags=re.S)
    shown = without_action_ids(driftd("demo").out)
    assert [sample in shown for sample in samples] == [True, True]
