"""Detect the format of a state or plan and read it, or explain why it cannot be read."""

import json
import re
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any

import msgspec

from driftd.model.errors import UnreadableError
from driftd.model.findings import Basis
from driftd.model.plans import PlannedChanges
from driftd.model.resources import Role, State
from driftd.terraform.state import shown, statefile
from driftd.terraform.state.claims import to_state
from driftd.terraform.state.objects import Object
from driftd.terraform.state.planned_changes import read_planned_changes

_ABSENT = msgspec.Raw()
_OPENTOFU = re.compile(r'registry\.opentofu\.org/[\w-]+/[\w-]+\\?"')
"""Matches the end of a provider's address. Only its host tells which program wrote a state or plan."""
_REPLACE = "Restore it from a backup, or export it again."
_SHOW = "Run `terraform plan -out=FILE`, then `terraform show -json FILE > plan.json`, and give that as the plan."


class _Header(msgspec.Struct):
    version: int | None = None
    lineage: str | None = None
    serial: Annotated[int, msgspec.Meta(ge=0)] | None = None
    format_version: str | None = None
    encrypted_data: msgspec.Raw = _ABSENT
    planned_values: msgspec.Raw = _ABSENT
    resource_changes: msgspec.Raw = _ABSENT
    prior_state: msgspec.Raw = _ABSENT
    errored: msgspec.Raw = _ABSENT

    @property
    def is_plan(self) -> bool:
        return any((self.planned_values, self.resource_changes, self.prior_state, self.errored))


def parse(data: bytes, source: str, basis: Basis) -> State:
    """Read a state or, with ``Basis.PLAN``, a plan. Raises UnreadableError."""
    with _explained(basis):
        text = _text(data)
        header = msgspec.json.decode(text, type=_Header)
        state = to_state(_reader(header, basis)(text), source, basis, header.lineage or None, header.serial)
        if basis is Basis.PLAN:
            state = replace(state, pending=tuple(shown.pending_changes(text)))
        return replace(state, is_opentofu=True) if _is_from_opentofu(text) else state


def parse_planned_changes(data: bytes, source: str) -> PlannedChanges:
    """Read the proposed changes of a plan that ``parse`` has accepted."""
    with _explained(Basis.PLAN):
        return read_planned_changes(_text(data), source)


def raw_attributes(data: bytes, addresses: Container[str]) -> dict[str, Mapping[str, Any]]:
    """Return the attributes of a state's managed objects at these addresses, secrets included."""
    with _explained(Basis.STATE):
        text = _text(data)
        objects = _reader(msgspec.json.decode(text, type=_Header), Basis.STATE)(text)
        return {
            each.address: each.attributes for each in objects if each.role is Role.MANAGED and each.address in addresses
        }


def _is_from_opentofu(text: str) -> bool:
    # A pattern takes several times as long as ``find`` to go through a state that lacks it.
    start = text.find("registry.opentofu.org/")
    return start >= 0 and _OPENTOFU.search(text, start) is not None


def _text(data: bytes) -> str:
    if data.startswith((b"PK\x03\x04", b"tfplan")):
        raise UnreadableError(f"is a binary plan file. {_SHOW}")
    text = data.decode(json.detect_encoding(data))
    if not text or text.isspace():
        raise UnreadableError(
            "is empty (zero bytes of content). Terraform may be writing it, or keep the state in a remote "
            "backend: try again, or run `terraform state pull | driftd scan --state -`."
        )
    if text.startswith('{"@level"'):
        raise UnreadableError(f"is the log that `terraform plan -json` prints, not a plan. {_SHOW}")
    if not re.match(r"\s*\{", text):
        raise UnreadableError("is not a JSON object, so it is no state or plan. Check the path, or what printed it.")
    return text


@contextmanager
def _explained(basis: Basis) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise UnreadableError(f"is nested too deeply to be Terraform's. {_REPLACE}") from None
    except UnicodeError:
        raise UnreadableError("is not UTF-8 or UTF-16 text. Save it as UTF-8, or export it again.") from None
    except ValueError as error:
        # msgspec's messages give types, paths and offsets, never values.
        is_syntax = isinstance(error, msgspec.DecodeError) and not isinstance(error, msgspec.ValidationError)
        what = "is not valid JSON" if is_syntax else f"is not a well-formed Terraform {basis}"
        raise UnreadableError(f"{what} ({error}). {_REPLACE}") from None


def _reader(header: _Header, basis: Basis) -> Callable[[str], Iterator[Object]]:
    if header.encrypted_data and basis is Basis.PLAN:
        raise UnreadableError("is encrypted by OpenTofu. Give what `tofu show -json FILE` prints as the plan.")
    if header.encrypted_data:
        raise UnreadableError(
            "is encrypted by OpenTofu. In the config, give its source `encryption` with `passphrase_from_env` or "
            "`kms_key`. Or run `tofu show -json | driftd scan --state -`."
        )
    if header.version is None and header.format_version is None:
        raise UnreadableError("is JSON, but neither a Terraform state nor a plan. Check the path.")
    if header.is_plan and basis is Basis.STATE:
        raise UnreadableError("is a plan, not a state. Pass it as --plan.")
    if not header.is_plan and basis is Basis.PLAN:
        raise UnreadableError(f"is a state, not a plan. Pass it as --state to a scan. For a plan: {_SHOW}")
    if header.format_version is not None:
        if header.format_version.partition(".")[0] not in ("0", "1"):
            raise UnreadableError("has a JSON format version newer than 1.x, which driftd cannot read. Upgrade driftd.")
        return shown.shown_plan if header.is_plan else shown.shown_state
    if header.version in (3, 4):
        return statefile.version_4 if header.version == 4 else statefile.version_3
    cure = "Refresh it with Terraform 0.11 to upgrade it." if (header.version or 0) < 3 else "Upgrade driftd."
    raise UnreadableError(f"has state format version {header.version}, and driftd reads versions 3 and 4. {cure}")
