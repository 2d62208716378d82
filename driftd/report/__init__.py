"""Render a report as text. Each format is a module with ``render(report) -> str``."""

import importlib
from enum import StrEnum

from driftd.model.report import Report


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    MARKDOWN = "markdown"
    HTML = "html"
    PROMETHEUS = "prometheus"
    SARIF = "sarif"


def render(report: Report, form: Format) -> str:
    text: str = importlib.import_module(f"driftd.report.{form}").render(report)
    return text
