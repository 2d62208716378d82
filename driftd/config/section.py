"""The base class of every group of settings."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    # A value can be a URL with a password in it, so errors never repeat one.
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)
    null_is_a_value: ClassVar[frozenset[str]] = frozenset()

    @model_validator(mode="before")
    @classmethod
    def _null_is_default(cls, value: Any) -> Any:
        """Give null keys their defaults. A section whose entries are all commented out reads as null."""
        if not isinstance(value, dict):
            return value
        defaulted = cls.model_fields.keys() - cls.null_is_a_value
        return {key: item for key, item in value.items() if item is not None or key not in defaulted}
