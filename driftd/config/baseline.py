"""Read and write the baseline's file. The same findings always give the same JSON."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from driftd.model.accepted import Accepted, Baseline
from driftd.model.changes import Change, Edit, Member, Value
from driftd.model.errors import ConfigError
from driftd.model.findings import Basis, Severity
from driftd.model.refs import ref_of
from driftd.model.urls import display_name

_VERSION_KEY, _VERSION = "baseline_version", 2
"""Version 1 is the same without ``edits``."""


class _Member(msgspec.Struct, forbid_unknown_fields=True):
    key: str


class _Edit(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    path: tuple[str | int | _Member, ...]
    before: Any = None
    after: Any = None
    digest: Annotated[str, msgspec.Meta(pattern="^scrypt:")] | None = None


class _Change(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    field: str
    expected: Value
    actual: Value
    edits: tuple[_Edit, ...] = ()


class _Entry(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    resource: str = ""
    check: str
    severity: Severity
    address: str | None = None
    lineage: str | None = None
    basis: Basis = Basis.STATE
    plan: str | None = None
    changes: tuple[_Change, ...] = ()

    def __post_init__(self) -> None:
        if not (self.resource or self.address):
            raise ValueError("A finding needs a `resource` or an `address`")


class _File(msgspec.Struct):
    findings: list[_Entry]


def empty(path: Path) -> Baseline:
    return Baseline((), str(path.parent.resolve()), str(Path.cwd()))


def load(path: Path) -> Baseline:
    """Read a baseline. Raises ConfigError, whose text quotes nothing from a file that is not a baseline."""
    try:
        document = json.loads(path.read_bytes())
    except FileNotFoundError:
        shown = display_name(str(path))
        raise ConfigError(f"There is no baseline at {shown}. Write one with `driftd scan --write-baseline`.") from None
    except OSError as error:
        raise ConfigError(f"The baseline {path} cannot be read ({error.strerror}).") from None
    except json.JSONDecodeError as error:
        raise ConfigError(f"{path} is not a baseline: line {error.lineno} is not valid JSON.") from None
    except (ValueError, RecursionError):
        raise ConfigError(f"{path} is not a baseline: it is not valid JSON.") from None
    return replace(empty(path), entries=tuple(map(_accepted, _entries(document, path))))


def _entries(document: Any, path: Path) -> list[_Entry]:
    version = document.get(_VERSION_KEY) if isinstance(document, dict) else None
    if type(version) is not int:
        raise ConfigError(f"{path} is not a baseline: it has no `{_VERSION_KEY}`.")
    if not 1 <= version <= _VERSION:
        raise ConfigError(
            f"The baseline {path} has format version {version}, and this driftd reads up to {_VERSION}. "
            "Run the driftd that wrote it."
        )
    try:
        return msgspec.convert(document, _File).findings
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ConfigError(f"The baseline {path} is malformed: {error}.") from None


def _accepted(entry: _Entry) -> Accepted:
    changes = tuple(Change(c.field, c.expected, c.actual, detail=tuple(map(_edit, c.edits))) for c in entry.changes)
    fields: dict[str, Any] = {**msgspec.structs.asdict(entry), "resource": ref_of(entry.resource), "changes": changes}
    return Accepted(**fields)


def _edit(stored: _Edit) -> Edit:
    path = tuple(Member(step.key) if isinstance(step, _Member) else step for step in stored.path)
    return Edit(path, stored.before, stored.after, digest=stored.digest)


def render(entries: Iterable[Accepted]) -> str:
    findings = [_entry(each) for each in sorted(entries, key=lambda each: (each.subject, each.check))]
    document = msgspec.to_builtins({_VERSION_KEY: _VERSION, "findings": findings}, enc_hook=str)
    return json.dumps(document, indent=2) + "\n"


def _entry(accepted: Accepted) -> _Entry:
    publishable = (change.publishable(accepted.resource) for change in accepted.changes)
    changes = sorted(map(_stored, publishable), key=lambda each: each.field)
    fields = {name: getattr(accepted, name) for name in _Entry.__struct_fields__}
    fields.update(resource=str(accepted.resource), changes=tuple(changes))
    return _Entry(**fields)


def _stored(change: Change) -> _Change:
    def path(edit: Edit) -> tuple[str | int | _Member, ...]:
        return tuple(_Member(step.key) if isinstance(step, Member) else step for step in edit.path)

    edits = tuple(_Edit(path(edit), edit.before, edit.after, edit.digest) for edit in change.detail)
    return _Change(change.field, change.expected, change.actual, edits)
