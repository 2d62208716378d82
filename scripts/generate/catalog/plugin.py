"""Have the real provider read, plan and apply over Terraform's plugin protocol, version 5.

Terraform would first validate the configuration, and a made-up one that sets every attribute is never valid.
"""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import grpc
import msgspec
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from tests.e2e.terraform import tool

# This value is public, and the same for every provider. It only tells the program that it was not started by mistake.
_HANDSHAKE = {
    "TF_PLUGIN_MAGIC_COOKIE": "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
    "PLUGIN_PROTOCOL_VERSIONS": "5",
}
_ERROR = 1
Values = dict[str, Any]


class RefusedError(Exception):
    """The provider answered with an error."""


@dataclass(frozen=True)
class Plan:
    values: Values
    """A value that is not known until the apply is null here."""
    replaces: bool


@dataclass(frozen=True)
class Plugin:
    channel: grpc.Channel
    schema: Values
    """The provider's schema has the form that `terraform providers schema -json` gives."""

    def configure(self, settings: Values) -> None:
        self._call("Configure", _field(2, _value(self.schema["provider"], settings)), diagnostics=1)

    def plan(self, type_name: str, prior: Values | None, wanted: Values) -> Plan:
        before, after = (_value(self.schema["resource_schemas"][type_name], each) for each in (prior, wanted))
        request = _field(1, type_name.encode()) + _field(2, before) + _field(3, after) + _field(4, after)
        reply = self._call("PlanResourceChange", request, diagnostics=4)
        return Plan(_decoded(reply), bool(_at(reply, 2)))

    def read(self, type_name: str, prior: Values) -> Values:
        request = _field(1, type_name.encode()) + _field(2, _value(self.schema["resource_schemas"][type_name], prior))
        return _decoded(self._call("ReadResource", request, diagnostics=2))

    def apply(self, type_name: str, prior: Values | None, planned: Values, wanted: Values) -> None:
        values = (_value(self.schema["resource_schemas"][type_name], each) for each in (prior, planned, wanted))
        request = _field(1, type_name.encode()) + b"".join(_field(*each) for each in enumerate(values, 2))
        self._call("ApplyResourceChange", request, diagnostics=3)

    def _call(self, method: str, request: bytes, diagnostics: int) -> bytes:
        reply: bytes = self.channel.unary_unary(f"/tfplugin5.Provider/{method}")(request, timeout=60)
        if errors := [each for each in _at(reply, diagnostics) if _at(each, 1) == [_ERROR]]:
            raise RefusedError(b" ".join(_at(errors[0], 2)).decode())
        return reply


@contextmanager
def started(version: str, schema: Values, environment: dict[str, str]) -> Iterator[Plugin]:
    [program] = tool(f"terraform-provider-google-{version}").glob("plugins/*/hashicorp/google/*/*/terraform-provider-*")
    options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    quiet = {"TF_LOG_SDK": "off", "TF_LOG_SDK_PROTO": "off", "TF_LOG_SDK_MUX": "off"}
    with subprocess.Popen([program], env=environment | quiet | _HANDSHAKE, text=True, **options) as process:
        try:
            assert process.stdout is not None
            _, _, network, address, *_ = process.stdout.readline().split("|")
            with grpc.insecure_channel(f"{network}:{address}") as channel:
                yield Plugin(channel, schema)
        finally:
            process.kill()


def _value(schema: Values, values: Values | None) -> bytes:
    """Encode a ``DynamicValue``. ``None`` is the state of what does not exist yet."""
    return _field(1, msgspec.msgpack.encode(None if values is None else _complete(schema["block"], values)))


def _decoded(reply: bytes) -> Values:
    """Decode the ``DynamicValue`` that starts a reply."""
    [values] = _at(reply, 1, 1)
    decoded: Values = msgspec.msgpack.decode(values, ext_hook=lambda *_: None)
    return decoded


def _complete(block: Values, values: Values) -> Values:
    """The protocol wants every attribute and block named."""
    complete = {name: values.get(name) for name in block.get("attributes", {})}
    for name, nested in block.get("block_types", {}).items():
        entries = [_complete(nested["block"], entry) for entry in values.get(name) or ()]
        complete[name] = next(iter(entries), None) if nested["nesting_mode"] == "single" else entries
    return complete


def _field(number: int, data: bytes) -> bytes:
    """Encode one length-delimited field of a Protobuf message."""
    header, length = [number << 3 | 2], len(data)
    while length > 0x7F:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length]) + data


def _at(message: bytes, number: int, *below: int) -> list[Any]:
    """Return every value at a path of field numbers."""
    found = [each.data for each in UnknownFieldSet(Empty.FromString(message)) if each.field_number == number]
    return [value for each in found for value in _at(each, *below)] if below else found
