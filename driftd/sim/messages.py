"""Requests and responses as values, without HTTP."""

import json
from dataclasses import dataclass
from typing import Any, Self

Body = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Request:
    """One request. A service's `parse` shortens `path` and sets the flags. `status` is 0 after a reset connection."""

    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    body: bytes
    status: int = 0
    is_beta: bool = False
    is_write: bool = False
    version: str = ""
    """A service beside Compute had this between its host and the path, as in `storage/v1/`."""


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    content: bytes
    content_type: str = "application/json; charset=UTF-8"

    @classmethod
    def of(cls, body: Body, status: int = 200) -> Self:
        return cls(status, json.dumps(body, separators=(",", ":")).encode())

    @classmethod
    def html(cls, status: int, title: str) -> Self:
        page = f"<!DOCTYPE html>\n<html lang=en><title>{title}</title><p>{title}</p></html>\n"
        return cls(status, page.encode(), "text/html; charset=UTF-8")
