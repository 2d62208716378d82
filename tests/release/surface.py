"""Lists everything that a user's program, config or dashboard can depend on.

`python -m tests.release.surface` prints the lists. surface.json holds what a release must keep. Of the Python names, it
holds only those that the docs show.
"""

import enum
import inspect
import json
import re
import sys
import typing
from importlib.resources import files
from pathlib import Path

import typer
import yaml
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel

import driftd
from driftd.checks import CHECKS
from driftd.cli.commands import app
from driftd.report import Format, render
from driftd.sim import Simulator
from tests.estate import CASES, read_json, scan

ROOT = Path(__file__).parents[2]


def flags():
    for name, command in {"": (group := typer.main.get_command(app)), **group.commands}.items():
        for parameter in command.params:
            spellings = parameter.opts if parameter.param_type_name == "option" else [parameter.metavar or "ARGUMENT"]
            yield from (f"{name} {spelling}".strip() for spelling in spellings)
            hint = typing.get_type_hints(command.callback).get(parameter.name)
            yield from (f"{name} {spellings[0]}={choice}" for choice in _choices(hint))


def _choices(hint):
    return (
        list(hint)
        if isinstance(hint, enum.EnumType)
        else [c for inner in typing.get_args(hint) for c in _choices(inner)]
    )


def python_names():
    for name in driftd.__all__:
        yield name
        value = getattr(driftd, name)
        if isinstance(value, enum.EnumType):
            yield from (f"{name}.{member.name}={member.value}" for member in value)
        elif not (isinstance(value, type) and issubclass(value, Exception | str | BaseModel)):
            yield from _parameters(name, value)
        if isinstance(value, type):
            for member in vars(value):
                if not member.startswith(("_", "model_")):
                    yield f"{name}.{member}"
                    if inspect.isroutine(getattr(value, member)):
                        yield from _parameters(f"{name}.{member}", getattr(value, member))


def _parameters(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "" if parameter.kind is parameter.KEYWORD_ONLY else f"{position}: "
        yield f"{name}({place}{parameter.name})"
        if parameter.default is not parameter.empty:
            yield f"{name}({parameter.name} is optional)"


def schema_keys(schema, root=None, path=""):
    """Each key's dotted path in a JSON schema, and each value of an enum."""
    root = root or schema
    if not isinstance(schema, dict):
        return
    if "$ref" in schema:
        yield from schema_keys(root["$defs"][schema["$ref"].rpartition("/")[2]], root, path)
    yield from (f"{path}={value}" for value in schema.get("enum", ()) if value is not None)
    for key, child in schema.get("properties", {}).items():
        yield (inner := f"{path}.{key}".lstrip("."))
        yield from schema_keys(child, root, inner)
    for child in (schema.get("items"), *schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from schema_keys(child, root, path)


def case_reports():
    for folder in sorted(path.parent for path in CASES.glob("*/terraform.tfstate")):
        with Simulator(read_json(folder / "world.json")) as sim:
            yield folder.name, scan(sim.url, [folder / "terraform.tfstate"])


def finding_ids():
    return (f"{name} {f.check} {f.resource} {f.id}" for name, report in case_reports() for f in report.findings)


def metrics():
    """Names come from the output. Labels come from the docs too, since a family with no series shows none."""
    for family in text_string_to_metric_families(render(next(case_reports())[1], Format.PROMETHEUS)):
        yield f"{family.name} {family.type}"
        yield from (f"{sample.name}{{{label}}}" for sample in family.samples for label in sample.labels)
    for name, labels in re.findall(r"^\| `(driftd_\w+)` \|([^|]*)\|", (ROOT / "docs/daemon.md").read_text(), re.M):
        yield from (f"{name}{{{label}}}" for label in re.findall(r"`(\w+)`", labels))


def alerts():
    groups = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yaml").read_text())["groups"]
    return (rule["alert"] for group in groups for rule in group["rules"])


LISTS = {
    "flags": flags,
    "python": python_names,
    "json_keys": lambda: schema_keys(read_json(files("driftd.report") / "report.schema.json")),
    "checks": lambda: CHECKS,
    "finding_ids": finding_ids,
    "config_keys": lambda: schema_keys(driftd.Config.model_json_schema()),
    "metrics": metrics,
    "alerts": alerts,
    "chart_values": lambda: schema_keys(read_json(ROOT / "helm/driftd/values.schema.json")),
}

if __name__ == "__main__":
    sys.stdout.write(json.dumps({name: sorted(set(listed())) for name, listed in LISTS.items()}, indent=1) + "\n")
