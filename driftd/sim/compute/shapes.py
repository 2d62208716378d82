"""Compute's write methods, and the bodies that fit them. `make generate` writes requests.json.

A shape there is a scalar type, `any`, a schema's name, `[SHAPE]`, `{"values": SHAPE}` for a map, or `{"enum": [...]}`.
"""

import json
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from driftd.sim.bodies import camel
from driftd.sim.compute.paths import Target
from driftd.sim.compute.schema import UNDOCUMENTED
from driftd.sim.errors import ApiError, invalid
from driftd.sim.messages import Body, Request

# As in all of Google's JSON, a number may be given as text.
_NUMBERS = {"integer": re.compile(r"-?\d+(\.0)?"), "number": re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")}
_TYPES = {"string": str, "boolean": bool}


@dataclass(frozen=True)
class Method:
    schema: str = ""
    """The name of its body's schema. A method that takes no body has none."""
    takes_request_id: bool = False


def method_of(http_method: str, target: Target) -> Method | None:
    """Return the method at a target's path, or None if Compute has none there."""
    place = [re.sub(r"/.*", "/*", target.scope), target.collection] if target.collection else []
    steps = ["projects/*" if target.project else "locations", *place, target.name and "*", target.verb]
    facts = _requests()["methods"].get(f"{http_method} {'/'.join(filter(None, steps))}")
    return None if facts is None else Method(**facts)


def read_body(request: Request, method: Method) -> Body:
    """Return the body, or raise a 400 for its first unknown field, wrong type or unknown enum value.

    Every version of Terraform's provider sends fields that the API lacks, and Google drops them. So they are dropped
    from its requests, and refused in anyone else's.
    """
    sent = json.loads(request.body or b"{}")
    if not method.schema:
        return {}
    is_provider = "terraform-provider-google" in request.headers.get("user-agent", "")
    return dict(_Reader(_schemas(is_beta=request.is_beta), is_provider).read(sent, method.schema, "resource"))


@dataclass(frozen=True)
class _Reader:
    schemas: dict[str, Body]
    drops_unknown: bool

    def read(self, value: Any, shape: Any, path: str) -> Any:
        match shape, value:
            case (_, None) | ({"enum": _}, ""):
                return None
            case [item_shape], list():
                # The provider sends a policy's predefined rules as a list within the list.
                items = [item for item in value if not (self.drops_unknown and isinstance(item, list))]
                return [self.read(item, item_shape, f"{path}[{index}]") for index, item in enumerate(items)]
            case {"values": item_shape}, dict():
                return {key: self.read(item, item_shape, f"{path}.{key}") for key, item in value.items()}
            case "any", _:
                return value
            case {"enum": allowed}, str() if value in allowed:
                return value
            case str(), dict() if shape in self.schemas:
                return self._fields({camel(field): item for field, item in value.items()}, self.schemas[shape], path)
            case str(), _ if _is_scalar(value, shape):
                return value
        raise invalid(path, value)

    def _fields(self, value: Body, shapes: Body, path: str) -> Body:
        if (unknown := value.keys() - shapes.keys()) and not self.drops_unknown:
            message = f"Invalid JSON payload received. Unknown name \"{min(unknown)}\" at '{path}': Cannot find field."
            raise ApiError(400, "invalid", message)
        return {key: self.read(item, shapes[key], f"{path}.{key}") for key, item in value.items() if key in shapes}


def _is_scalar(value: object, shape: str) -> bool:
    if shape in _NUMBERS:
        return _NUMBERS[shape].fullmatch(str(value)) is not None
    return type(value) is _TYPES.get(shape)


@cache
def _requests() -> Body:
    """Read the file at the first write, so that a simulator which is only read from starts without it."""
    return dict(json.loads(files(__package__).joinpath("requests.json").read_text()))


@cache
def _schemas(*, is_beta: bool) -> dict[str, Body]:
    schemas, added = _requests()["schemas"], _requests()["beta"] if is_beta else {}
    return {
        name: schemas.get(name, {}) | added.get(name, {}) | UNDOCUMENTED.get(name, {}) for name in {*schemas, *added}
    }
