"""State and plan documents, reduced to the model."""

from driftd.terraform.document import parse, parse_proposal

__all__ = ["parse", "parse_proposal"]
