"""API bodies in which every field has a value of its own, so that a value seen in state names its field.

In a field's path, ``[]`` marks a list, ``{}`` a map's entries, and ``{key}`` the key of one.
"""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from scripts.generate.catalog import api

Body = dict[str, Any]

_FIRST_NUMBER = 20000
_LINK = "https://www.googleapis.com/compute/v1/projects/probe/"
# The provider fails on a link that it cannot take apart, and expects these to be of a certain collection.
_PLACES = {
    "source": "zones/us-central1-a/disks",
    "subnetwork": "regions/us-central1/subnetworks",
    "sourceImage": "global/images",
    "sourceDisk": "zones/us-central1-a/disks",
}
_NUMBER = re.compile(r"(?:^|[/t])(2\d{4})(?:\.5)?$", re.IGNORECASE)
_ADDRESS = re.compile(r"10\.7\.(\d+)\.(\d+)")
_HOLDS_ADDRESS = re.compile(r"address|IPAddress|natIP|networkIP|nextHopIp")
# The provider fails, and ends the whole run, where a message lacks one of these.
_NEEDED = (
    *("*etadata.items.*", "*.IPProtocol", "backends.group", "rules.priority", "defaultNetworkTier"),
    *("*disks.source", "*ubnetworks.name", "rules.ruleNumber", "rules.match", "logConfig.metadata"),
)
_TEXT = {"type": "string"}
_SKIPPED = object()


class Bodies:
    """The bodies of one message. Each has the same values, apart from its flags."""

    def __init__(
        self, document: api.Schema, message: str, unfilled: tuple[str, ...], needed: tuple[str, ...] = ()
    ) -> None:
        self._messages, self._message, self._unfilled = document["schemas"], message, unfilled
        self._needed = (*_NEEDED, *needed)
        self._numbers: dict[str, int] = {}
        self._flags: list[str] = []
        self.full = self._fill(lambda _: True)
        """Every flag is true in this body."""
        rounds = range((len(self._flags) + 1).bit_length() if self._flags else 0)
        self.coded = [
            self._fill(lambda path, bit=bit: bool((self._flags.index(path) + 1) >> bit & 1)) for bit in rounds
        ]
        """Each flag spells its own number in binary across these."""
        self.bare = self._fill(None)
        """Every nested message is there, with no field set but those that are needed."""

    def source_of(self, value: Any) -> str | None:
        """Return the path of the field that a text or number came from."""
        if address := _ADDRESS.fullmatch(str(value)):
            number = int(address[1]) * 256 + int(address[2])
        else:
            number = int(match[1]) if (match := _NUMBER.search(str(value))) else 0
        return next((path for path, own in self._numbers.items() if own == number), None)

    def sources_of_flag(self, seen: list[bool | None]) -> list[str]:
        """Return the flags that agree with what state held for each coded body, where it held anything."""
        return [
            path
            for number, path in enumerate(self._flags, 1)
            if any(seen) and all(value in (None, bool(number >> bit & 1)) for bit, value in enumerate(seen))
        ]

    def _fill(self, flag: Callable[[str], bool] | None) -> Body:
        return self._value({"$ref": self._message}, "", (), flag)

    def _value(self, field: api.Schema, path: str, above: tuple[str, ...], flag: Callable[[str], bool] | None) -> Any:
        if path in self._unfilled or field.get("$ref") in above:
            return _SKIPPED
        if name := field.get("$ref"):
            return self._value(self._messages[name], path, (*above, name), flag)
        if "properties" in field:
            values = {
                key: self._value(child, f"{path}.{key}".lstrip("."), above, flag)
                for key, child in sorted(field["properties"].items())
            }
            # The provider takes a message with no key for no message.
            return {key: value for key, value in values.items() if value is not _SKIPPED} or {"filler": 0}
        if field["type"] == "array":
            item = self._value({"description": field.get("description", "")} | field["items"], f"{path}[]", above, flag)
            return item if item is _SKIPPED else [item]
        if field["type"] == "object":
            item = self._value(field.get("additionalProperties", _TEXT), f"{path}{{}}", above, flag)
            return item if item is _SKIPPED else {f"t{self._number(f'{path}{{}}.{{key}}')}": item}
        if flag is None and not any(fnmatchcase(re.sub(r"[][{}]", "", path), each) for each in self._needed):
            return _SKIPPED
        return self._scalar(field, path, flag or (lambda _: True))

    def _scalar(self, field: api.Schema, path: str, flag: Callable[[str], bool]) -> Any:
        if field["type"] == "boolean":
            if path not in self._flags:
                self._flags.append(path)
            return flag(path)
        number = self._number(path)
        if field["type"] in ("integer", "number"):
            return number if field["type"] == "integer" else number + 0.5
        if "int" in field.get("format", ""):
            return str(number)
        if "enum" in field:
            return f"T{number}"
        key = path.rpartition(".")[2]
        if _HOLDS_ADDRESS.fullmatch(key):
            return f"10.7.{number // 256}.{number % 256}"
        if key in _PLACES or "URL" in field.get("description", "").upper():
            return f"{_LINK}{_PLACES.get(key, 'regions/us-central1/things')}/t{number}"
        return f"t{number}"

    def _number(self, path: str) -> int:
        return self._numbers.setdefault(path, _FIRST_NUMBER + len(self._numbers))
