"""Every format says which code undoes a change and which keeps it."""

import json
import re

import pytest

from driftd.model.advice import Advice, Option
from driftd.report import Format, render, table
from tests.report.test_html import finding, report_of

ADVICE = Advice(
    ("It cuts off callers.",),
    Option("Close it.", (("close-the-port",),)),
    Option("Leave it open.", (("refresh-the-state",),), "open_to = everyone", "a.b"),
)


def advice_text(report, form):
    text = table.render(report, details=True) if form is Format.TABLE else render(report, form)
    if form is Format.JSON:
        return json.loads(text)["findings"][0]["advice"]
    if form is Format.SARIF:
        return json.loads(text)["runs"][0]["results"][0]["message"]["text"]
    return re.sub("<[^>]*>", " ", text.partition('<div class="advice">')[2]) if form is Format.HTML else text


@pytest.mark.parametrize("resources", [1, 3])
@pytest.mark.parametrize("form", [form for form in Format if form is not Format.PROMETHEUS])
def test_each_part_follows_its_own_label(form, resources):
    report = report_of(*(finding(f"vm-{number}", advice_parts=ADVICE) for number in range(resources)))
    words = " ".join(re.sub(r"```\w*|[*:]", " ", advice_text(report, form).replace("Copy", "")).lower().split())
    assert (
        "warning it cuts off callers. undo close it. close-the-port "
        "keep leave it open. the block is a.b. open_to = everyone refresh-the-state"
    ) in words
