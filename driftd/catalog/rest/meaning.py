"""What a service's module may say of one kind. Everything is optional."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from driftd.catalog.entry import Field, GrantCommand, Kind
from driftd.catalog.overrides import Table
from driftd.catalog.records import KindRecord
from driftd.catalog.tree import Document
from driftd.model.changes import Change, Value
from driftd.model.reads import UNASKED, Answer, Read
from driftd.model.refs import Ref
from driftd.model.resources import Claim, Resource


class Scan(Protocol):
    """A scan shows a module the rest of the states and of the cloud."""

    @property
    def answers(self) -> Mapping[Read, Answer]: ...

    @property
    def now(self) -> datetime: ...

    def live(self, ref: Ref) -> Resource | None: ...

    def owners(self, ref: Ref) -> Sequence[Claim]: ...

    def added_to(self, ref: Ref, name: str) -> set[str]: ...

    def is_left_out(self, claim: Claim, name: str) -> bool: ...


@dataclass(frozen=True)
class Case:
    """A case is one resource as state declares it and as it is."""

    kind: Kind
    claim: Claim
    declared: Resource
    live: Resource
    scan: Scan

    def in_state(self, path: str) -> Any:
        """Return the first value of one of ``state_marks``, or else the value of a compared field."""
        return self._value(self.declared, path)

    def in_cloud(self, path: str) -> Any:
        """Return the first value of one of ``api_marks``, or else the value of a compared field."""
        return self._value(self.live, path)

    def answer(self, read: Read) -> Answer:
        return self.scan.answers.get(read, UNASKED)

    def _value(self, resource: Resource, path: str) -> Value:
        if resource.marks and path in resource.marks:
            return next(iter(resource.marks[path]), None)
        return self.kind.value_of(resource, path)


@dataclass(frozen=True)
class Caution:
    """These sentences take the place of the usual advice on a change that an apply must not be left to undo."""

    warning: str
    undo: str
    keep: str = ""
    """This is for a field that no configuration can set."""


Allowance = Callable[[Case, Change], Change | None]
"""An allowance returns what is left of a change once Google's own work is taken out. It must rest on evidence."""


class Given(NamedTuple):
    """An object in state gives these bindings on the resource at ``//HOST/PATH``."""

    resource: str
    bindings: Iterable[Document]
    is_record: bool = False
    """The object is the resource itself, and only records the grants that it had at its last refresh."""


@dataclass(frozen=True, kw_only=True)
class Meaning:
    noun: str = ""
    """Messages call one of its resources by this word. By default it is the singular of the kind's name."""
    console: str = ""
    """This is its page in the Cloud console, as a template of the variables in the record's path."""
    grant_command: GrantCommand | None = None
    """Advice gives or takes a role on it with this gcloud command."""
    overrides: Table = field(default_factory=dict)
    """These add defaults, spellings and masks to the generated attributes, or leave some out."""
    fields: tuple[Field, ...] = ()
    """These fill further slots of a Resource, such as ``created`` or ``numeric_id`` for `resource-replaced`."""

    record: Callable[[KindRecord], KindRecord] = lambda record: record
    """This corrects the generated record, for a kind that is named or listed in a way of its own."""
    state: Callable[[Document], Document] | None = None
    body: Callable[[Document], Document] | None = None
    """These return a changed copy of an object in state or code, or of the API's body, before it is read."""
    item_names: Callable[[Document], Document] = lambda _: {}
    """This gives values for the listing's ``item_path``, where an item's own fields do not tell it from the others."""
    policy: Callable[[Document], Document] | None = None
    """This makes an IAM policy of the reply that holds its grants: its own body, if the record has no call for them."""
    is_gone: Callable[[Document], bool] = lambda _: False
    """This says whether the provider takes a body that the API still returns for that of a deleted resource."""
    is_dormant: Callable[[int, str], bool] = lambda _status, _message: False
    """This says whether an error is expected for now, as while a parent is stopped. It is then no gap."""
    confirms: bool = False
    """A list's item may hold less than a ``get`` returns, so a ``get`` has to confirm any difference."""
    outlives_destroy: Callable[[Document], bool] = lambda _: False
    """This says whether a destroy leaves a resource with these attributes. ``ABANDON`` counts for every kind."""
    is_shareable: bool = False
    """It has no value that two states could disagree on, so several may manage one."""
    aliases: tuple[str, ...] = ()
    """These further Terraform types give this sort of grant. ``state`` must put their objects in its form."""
    private: tuple[str, ...] = ()
    """They name the member in these attributes, so findings omit the member if one of these is sensitive."""
    default_grants: tuple[str, ...] = ()
    """Google gives each new one these grants, written as ``ROLE/MEMBER``. ``{project}`` stands for its project."""

    state_marks: tuple[str, ...] = ()
    api_marks: tuple[str, ...] = ()
    """The values at these dotted paths are kept as evidence in ``Resource.marks``. None may be a secret."""
    sides: Callable[[Case], tuple[Resource, Resource]] | None = None
    """This returns the declared and the live resource to compare, for what cannot be excused change by change."""
    allowances: Mapping[str, Allowance] = field(default_factory=dict)
    """Each key is one or more globs of a change's field without indices, separated by spaces."""
    reads: Callable[[Case], Iterable[Read]] | None = None
    """This names the further reads that ``sides`` and the allowances need. It is called for every resource."""
    widens: Callable[[Case, Change], bool] | None = None
    """This says whether a change that no allowance excused admits more callers or gives them more."""

    caution: Callable[[Change], Caution | None] = lambda _: None
    """An apply cannot undo this change, or replaces the resource only in this direction, which no probe shows."""
    restoring: str = ""
    """This says how to get a deleted one back, where an apply would fail or would not bring back what it held."""
