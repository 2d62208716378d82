"""Read state and plan documents into the model."""

from driftd.terraform.state.document import parse, parse_planned_changes

__all__ = ["parse", "parse_planned_changes"]
