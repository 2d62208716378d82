import pytest
from rich.cells import cell_len

from driftd.report import table
from driftd.report.layout import PIPE, Layout
from tests.report.test_groups import relabelled
from tests.report.test_html import finding, report_of

NAME = "payments-" * 6 + "vm"
ADDRESS = 'module.payments.module.workers.google_compute_instance.this["blue and green"]'
NAMED = finding(
    NAME,
    address=ADDRESS,
    source="my envs/" * 10 + "prod.tfstate",
    summary=f"Something happened to {NAME} here.",
    advice=f"Merge the HCL below into the block of `{ADDRESS}`, " + "and then wait a little, " * 10,
    commands=(("terraform", "apply", f"-target={ADDRESS}", f"-var={NAME}"),),
)


def lines(layout, *findings):
    return [line.plain for line in table.lines(report_of(*findings), layout, details=True)]


@pytest.mark.parametrize("layout", [PIPE, *(Layout(width, is_terminal=True) for width in (40, 80, 200))], ids=repr)
def test_no_name_is_ever_split(layout):
    text = "\n".join(lines(layout, NAMED))
    assert [text.count(name) for name in (NAMED.resource, NAMED.source, NAME, ADDRESS)] == [1, 1, 3, 3]


def test_a_wide_terminal_is_filled():
    wide = lines(Layout(200, is_terminal=True), NAMED)
    assert max(map(cell_len, wide)) == 200
    assert not any(line.endswith("\\") for line in wide)


def test_on_a_terminal_a_name_gives_up_its_indent_before_it_passes_the_edge():
    shown = lines(Layout(80, is_terminal=True), finding(address=ADDRESS, source="a"), *map(relabelled, range(3)))
    assert shown[shown.index("  address") + 1] == ADDRESS.rjust(80)
    assert max(map(cell_len, shown)) == 80


@pytest.mark.parametrize("width", range(40, 100, 7))
def test_a_flag_stays_on_the_line_of_its_value(width):
    command = ("driftd", "fix", "--finding", "4a513ab7d43d", "--apply", "--state", "my envs/prod", "--repo", "a" * 20)
    shown = [line.plain for line in Layout(width).command(command)]
    for pair in ("--finding 4a513ab7d43d", "--state 'my envs/prod'", f"--repo {'a' * 20}"):
        assert any(pair in line for line in shown)
    assert max(map(cell_len, shown)) <= width
