"""The page that says what is compared and what can be put back, from the catalog."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from driftd.catalog.assembly import NOT_READ
from driftd.catalog.entry import Kind
from driftd.catalog.index import INDEX, facts_of
from driftd.catalog.overrides import IDENTITY
from driftd.catalog.records import service_records
from driftd.catalog.registry import KINDS, TERRAFORM_TYPES
from driftd.catalog.rest.loading import service
from driftd.catalog.revert.classes import ALLOWED, REPLACES, UNLISTED, Class, Verdict, When, classify_missing, listed
from driftd.catalog.tree import Block, LeftOut, walk
from scripts.generate import ROOT

_COMPUTE = "compute"
_PREFIX = "google_compute_"
_ELSEWHERE = ("Compared by", "Part of `", "The older spelling")
_STEERING = ("timeouts", "deletion_policy")

_INTRODUCTION = """\
# Coverage

<!-- Written by `make generate` from driftd/catalog. -->

driftd compares these types of provider 7.33.0. Any other type is counted as `not_compared`.

| Service | In `services` | Types | Fields compared | Of those that the API returns | Share | Of all that can be set |
|---|---|---|---|---|---|---|
{summary}

A field is a value, not a block. It counts once for the types of a row below, and as returned if the provider reads it
back or driftd does. Names and places, `timeouts` and `deletion_policy` are not counted.
[`driftd/catalog/data`](../driftd/catalog/data) has every field with its place in the API.

- A field that a state lacks is skipped, so older providers' states work. So is one that only a newer provider has.
- [Checks](checks.md#attributes) lists the differences that are let pass.
- A resource that was deleted and created again is told by its numeric ID or time of creation, where state has either.
- A type with no fields is checked for existence. A binding, policy or audit config is also checked for its members.
- `google_bigquery_dataset_access` is compared as a dataset's member, unless it authorizes a view, routine or dataset.
- "Not read back" are secrets and other inputs that the API does not return, switches that steer the provider, and a few
  fields that the provider copies from the configuration. No plan shows an outside change to these either.

## Compute Engine

This is every `google_compute_*` type, and google-beta's types of the same name and `instance_from_machine_image`.
Names are without `google_compute_`.

- A `reservation`'s fields were learnt from provider 4.84.0. Those that it lacks are placed by the API's definitions.
- A `per_instance_config` that preserves nothing is counted as `not_compared`.

| Types | `resource` ends in | Fields compared | Not read back |
|---|---|---|---|"""

_SERVICE = """
## {title}

`resource` starts with `//{host}/`.

| Types | `resource` ends in | Fields compared | Not read back |
|---|---|---|---|"""

_LEFT_OUT = """
## Left out on purpose

| Why | Fields |
|---|---|"""

_REVERTED = """
## What `revert` puts back

Only Compute is ever written.
A block stands for the fields in it. `driftd fix --action revert` and the daemon write the closing class. The ordinary
class needs `--finding`, or a glob in `remediation.fields`. Creating a deleted resource again is ordinary.

- ¹ The field is closing if putting it back lets no more traffic through, and otherwise ordinary.
- ² The field is closing if putting it back turns it on, and otherwise ordinary.
- ³ driftd only removes one that was added.

| Types | Closing | Ordinary | Created again |
|---|---|---|---|"""

_NEVER = """
## What `revert` refuses

Any field that is not in the table above is refused, as is one that Terraform can change only by replacing the resource.
These have a reason of their own:

| Why | Types and fields |
|---|---|"""
_MARKS = {When.NARROWING: "¹", When.TURNING_ON: "²", When.REMOVING: "³"}


@dataclass(frozen=True)
class _Field:
    path: str
    shown_as: str
    """This is the attribute's own path, or that of a block around it that is left out whole."""
    reason: str | None
    """This says why the attribute is not compared."""
    is_returned: bool


@dataclass(frozen=True)
class Share:
    compared: int
    returned: int
    total: int


def files() -> dict[Path, str]:
    records = dict(sorted(service_records().items(), key=lambda item: item[1].title))
    compute_types = {name for entry in INDEX.values() for scope in entry.scopes for name in scope.terraform_types}
    summary = [_summary("Compute Engine", _COMPUTE, len(compute_types))]
    sections = sorted(_row(kind, fields) for kind, fields in _fields_by_kind(_COMPUTE).items())
    for name, record in records.items():
        summary.append(_summary(record.title, name, sum(len(_types(kind)) for kind in service(name).kinds.values())))
        sections += [_SERVICE.format(title=record.title, host=record.host), *_service_rows(name)]
    every = {kind: fields for name in (_COMPUTE, *records) for kind, fields in _fields_by_kind(name).items()}
    lines = [_INTRODUCTION.format(summary="\n".join(summary)), *sections, _LEFT_OUT, *_left_out(every)]
    lines += [_REVERTED, *sorted(_reverted(KINDS[name]) for name in ALLOWED), _NEVER, *_never()]
    return {ROOT / "docs" / "coverage.md": "\n".join(lines) + "\n"}


def share_of(name: str) -> Share:
    every = [field for fields in _fields_by_kind(name).values() for field in fields]
    return Share(sum(not field.reason for field in every), sum(field.is_returned for field in every), len(every))


def _summary(title: str, name: str, types: int) -> str:
    share = share_of(name)
    ratio = f"{share.compared / share.returned:.1%}" if share.returned else ""
    counts = f"{share.compared:,} | {share.returned:,} | {ratio} | {share.total:,}"
    return f"| [{title}](#{title.lower().replace(' ', '-').replace('/', '')}) | `{name}` | {types} | {counts} |"


@cache
def _fields_by_kind(name: str) -> dict[Kind, list[_Field]]:
    """Grants beside Compute are left out, since the same few fields would count again for each parent."""
    if name == _COMPUTE:
        return {KINDS[each]: list(_fields(KINDS[each])) for each in INDEX}
    return {kind: list(_fields(kind)) for kind in service(name).kinds.values() if not kind.part and _types(kind)}


def _service_rows(name: str) -> Iterator[str]:
    kinds = service(name).kinds.values()
    for kind in (kind for kind in kinds if not kind.part):
        place = "".join(re.findall(r"\w+(?:/…[^/]*)+$", re.sub(r"\{.*?}", "…", kind.record.path)))
        if _types(kind):
            yield _cells(_types(kind), place, _fields_by_kind(name)[kind])
        if grants := [each.rpartition("_iam_") for part in kinds if part.parent is kind for each in _types(part)]:
            names = [f"{grants[0][0]}_iam_{grants[0][2]}", *(f"…_{sort}" for _, _, sort in grants[1:])]
            yield _cells(names, f"{place}/iamPolicy/…", [])


def _fields(kind: Kind) -> Iterator[_Field]:
    tree = dict(walk(kind.attributes))
    for path, fact in facts_of(kind.name).items():
        if fact.type in ("block", "list", "set") or fact.retired or path.startswith(_STEERING):
            continue
        steps = path.split(".")
        above = (".".join(steps[:depth]) for depth in range(1, len(steps) + 1))
        decider = next(each for each in above if not isinstance(tree[each], Block))
        entry = tree[decider]
        reason = entry.reason if isinstance(entry, LeftOut) and not entry.reason.startswith(_ELSEWHERE) else None
        if reason != IDENTITY.reason:
            yield _Field(path, decider, reason, bool(fact.api) or not reason)


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))


def _types(kind: Kind) -> list[str]:
    if kind.name not in INDEX:
        return list(kind.scopes[0].terraform_types)
    return [name.removeprefix(_PREFIX) for name, (each, _) in TERRAFORM_TYPES.items() if each is kind]


def _row(kind: Kind, fields: list[_Field]) -> str:
    whole = kind.parent or kind
    place = f"{whole.collection}/…" if whole.argument or whole.name == "projects" else whole.collection
    place += f"/{kind.collection}/…" if kind.parent else ""
    return _cells(_types(kind), place, fields)


def _cells(types: list[str], place: str, fields: list[_Field]) -> str:
    compared = f"{sum(not field.reason for field in fields)} of {len(fields)}" if fields else ""
    unread = (_brief(field.shown_as) for field in fields if field.reason == NOT_READ.reason)
    return f"| {_code(types)} | `{place}` | {compared} | {_code(unread)} |"


def _brief(path: str) -> str:
    """A URL map repeats its blocks at several depths, so a long path is given by its end."""
    steps = path.split(".")
    return path if len(steps) < 4 else f"….{steps[-1]}"


def _left_out(by_kind: dict[Kind, list[_Field]]) -> Iterator[str]:
    by_reason: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for kind, fields in by_kind.items():
        for field in (field for field in fields if field.reason not in (None, NOT_READ.reason)):
            by_reason[field.reason][_types(kind)[0]].append(field.shown_as)
    for reason, by_type in sorted(by_reason.items()):
        yield f"| {reason} | {'<br>'.join(f'{name}: {_code(paths)}' for name, paths in sorted(by_type.items()))} |"


def _verdicts(kind: Kind) -> dict[str, Verdict]:
    """Return the verdict on each field that differs from its block's. It is the best that any of the types has."""
    types = [_PREFIX + name for name in _types(kind)]
    verdicts = {
        path: min((listed(name, path) for name in types), key=lambda verdict: verdict.class_ is Class.NEVER)
        for path, node in walk(kind.attributes)
        if not isinstance(node, LeftOut)
    }
    return {path: each for path, each in verdicts.items() if each != verdicts.get(path.rpartition(".")[0])}


def _reverted(kind: Kind) -> str:
    verdicts = _verdicts(kind)
    closing, ordinary = (
        ", ".join(f"`{path}`{_MARKS.get(each.when, '')}" for path, each in verdicts.items() if each.class_ is class_)
        for class_ in (Class.CLOSING, Class.ORDINARY)
    )
    is_created = classify_missing(_PREFIX + _types(kind)[0]).class_ is not Class.NEVER
    return f"| {_code(_types(kind))} | {closing} | {ordinary} | {'Yes' if is_created else ''} |"


def _never() -> Iterator[str]:
    by_reason: dict[str, list[str]] = defaultdict(list)
    for kind in (KINDS[name] for name in INDEX):
        paths, verdicts = defaultdict(set), _verdicts(kind)
        for path, verdict in verdicts.items():
            if verdict.class_ is Class.NEVER and verdict.reason not in (REPLACES, UNLISTED):
                top = path.partition(".")[0]
                paths[verdict.reason].add(top if verdicts[top].class_ is Class.NEVER else path)
        for reason, refused in paths.items():
            name = "`*_iam_*`" if ".iam" in kind.name else _code(_types(kind))
            by_reason[reason].append(f"{_types(kind)[0]}: {_code(sorted(refused))}" if kind.name in ALLOWED else name)
    for reason, entries in sorted(by_reason.items()):
        yield f"| {reason} | {'<br>'.join(sorted(set(entries)))} |"
