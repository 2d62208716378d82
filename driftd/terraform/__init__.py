"""State and plan documents, reduced to the model."""

from driftd.terraform.document import parse

__all__ = ["parse"]
