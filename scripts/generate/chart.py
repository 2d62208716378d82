"""The chart's version, its values schema, and its copies of the alerts and dashboard.

Helm reads nothing outside a chart.
"""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from driftd import __version__
from scripts.generate import ALERTS, CHART, DASHBOARD
from scripts.generate.settings import config_schema


def files() -> dict[Path, str]:
    metadata = (CHART / "Chart.yaml").read_text()
    return {
        CHART / "Chart.yaml": re.sub(r'(?m)^(version: |appVersion: ")[^"\n]*', rf"\g<1>{__version__}", metadata),
        CHART / "values.schema.json": json.dumps(_values_schema(), indent=2) + "\n",
        CHART / "files" / ALERTS.name: f"# A copy of deploy/prometheus/{ALERTS.name}. Edit that.\n{ALERTS.read_text()}",
        CHART / "files" / DASHBOARD.name: DASHBOARD.read_text(),
    }


def _values_schema() -> dict[str, Any]:
    values = yaml.safe_load((CHART.parent / "values.schema.yaml").read_text())["properties"]
    schema = _closed({"properties": values})
    alerts = [rule["alert"] for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
    schema["properties"]["alerts"]["properties"]["overrides"]["propertyNames"] = {"enum": list(dict.fromkeys(alerts))}
    config = schema["properties"]["config"] = config_schema()
    # The chart sets these itself, to match its volume, port and Deployments.
    for key in ("ledger", "listen", "shard"):
        config["properties"].pop(key, None)
    return {"$schema": "http://json-schema.org/draft-07/schema#", "$comment": "Written by `make generate`."} | schema


def _closed(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    strict = {"type": "object", "additionalProperties": False} if "properties" in schema else {}
    return strict | {key: _closed(value) for key, value in schema.items()}
