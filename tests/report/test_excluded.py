"""A report names the states that `exclude_states` left out."""

import json

from driftd.report import html, markdown, sarif, table
from driftd.report import json as as_json


def test_every_format_names_what_was_excluded(estate):
    estate.vm("vm")
    estate.save("states/sandbox.tfstate", lineage="sandbox")
    report = estate.scan(estate.save("states/prod.tfstate").parent, exclude_states=["*sandbox*"])
    [name] = json.loads(as_json.render(report))["coverage"]["excluded_states"]
    assert name.endswith("sandbox.tfstate")
    assert name in table.render(report).partition("Not compared:")[2]
    assert all("sandbox.tfstate" in each.render(report) for each in (markdown, html, sarif))
