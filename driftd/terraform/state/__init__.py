"""State and plan documents, reduced to the model."""

from driftd.terraform.state.document import parse, parse_planned_changes

__all__ = ["parse", "parse_planned_changes"]
