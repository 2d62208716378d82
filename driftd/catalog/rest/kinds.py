"""A kind of a service beside Compute: its generated record, joined with what the service's module says of it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from msgspec import structs

from driftd.catalog.compute import fields
from driftd.catalog.compute.declare import noun_for
from driftd.catalog.entry import Kind, Neighbours
from driftd.catalog.grants import GRANTS
from driftd.catalog.index import Scope, facts_of
from driftd.catalog.overrides import IDENTITY, Override, Table
from driftd.catalog.records import KindRecord
from driftd.catalog.rest.meaning import Case, Meaning, Scan
from driftd.catalog.tree import Document, pick
from driftd.model.changes import Change
from driftd.model.reads import Get, ListAll, Read
from driftd.model.refs import ORGANIZATION, SERVICE, Ref, ServiceRef
from driftd.model.resources import Claim, Resource

ANY_LOCATION = "-"
_VARIABLE = re.compile(r"\{\+?([\w.]+)\}")
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError)
_STANDS_FOR = {
    "region": "location",
    "project_id": "project",
    "parent": "project",
    "org_id": "organization",
    "dataset_id": "dataset",
    "service_account_id": "account",
    "workload_identity_pool_id": "pool",
}
"""These attributes fill a variable of another name, where the path has that variable."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ServiceKind(Kind):
    record: KindRecord
    """A kind of grant has the record of its parent."""
    meaning: Meaning

    def ref_at(self, path: str, project: str | None = None) -> ServiceRef:
        return ServiceRef(f"//{self.host}/{path}", project)

    def variables(self, ref: Ref) -> dict[str, str]:
        named = self.record.variables(ref.whole[len(self.host) + 3 :]) or {}
        return {"project": ref.project, "name": ref.whole.name, **named}

    def identity(self, attributes: Document) -> ServiceRef | None:
        """Return the resource or grant that an object manages, or ``None`` if its attributes do not say."""
        with suppress(*_MALFORMED):
            attributes = self.meaning.state(attributes) if self.meaning.state else attributes
            project = str(attributes.get("project") or "").rpartition("/")[2]
            path = self.record.path_of_grant(attributes) if self.part else self.record.path_in_state(attributes)
            if not path or not is_plain(path) or (whole := self.ref_at(path, project)).whole is not whole:
                return None
            ref = whole.part(self.collection, self.part.key(attributes)) if self.part else whole
            # A role or a name of an odd form would read as another kind's.
            return ref if ref.place[2] == (self.collection if self.part else "") else None
        return None

    @cached_property
    def named_by(self) -> Mapping[str, str]:
        variables = _VARIABLE.findall(self.record.path)
        if self.part and self.record.grants:
            names = {*self.record.grants.named_by, *{"project", "location"}.intersection(variables)}
        else:
            # A SQL user's host is no segment of its path.
            names = {name for name, why in self.attributes.left_out.items() if why == IDENTITY.reason} - {"id", "host"}
        # A bucket's path has no project.
        names -= {"project"}.difference(variables)
        places = {name: name if name in variables else _STANDS_FOR.get(name, "") for name in sorted(names)}
        # Any other attribute has the resource's own name, as `secret_id` does.
        return {name: each if each in variables else "name" for name, each in places.items()}

    def moves(self, ref: Ref, written: Document) -> Iterator[Change]:
        held, respelled = self.variables(ref), written
        with suppress(*_MALFORMED):
            respelled = self.meaning.state(written) if self.meaning.state else written
        texts = {name: text for name in self.named_by if isinstance(text := written.get(name), str) and text}
        # A name that is given as a path has its own project and location, which the provider prefers.
        has_path = any("/" in text for name, text in texts.items() if self.named_by[name] != "project")
        for name, text in texts.items():
            old = held[self.named_by[name]]
            is_overruled = has_path and name in ("project", "location", "region")
            if not (is_overruled or _may_be_same(text, old) or _may_be_same(str(respelled[name]), old)):
                yield Change(name, text, old)

    def case(self, claim: Claim, live: Resource, scan: Scan) -> Case:
        return Case(self, claim, claim.resource, live, scan)

    def outlives_destroy(self, attributes: Document) -> bool:
        is_abandoned = attributes.get("deletion_policy") == "ABANDON"
        return self.is_permanent or is_abandoned or self.meaning.outlives_destroy(attributes)

    def read_for(self, ref: Ref) -> Read:
        if self.part:
            return super().read_for(ref)
        if not self.is_listed or (self._is_listed_by_project and ref.project == ORGANIZATION):
            return Get(ref)
        return self.listing_of(ref)

    def listing_of(self, ref: Ref) -> ListAll:
        """Return the list that would have a resource."""
        values = self.variables(ref) if self._within else {}
        if self.record.listing and self.record.listing.any_location:
            values["location"] = ANY_LOCATION
        return ListAll(ref.project, self.name, tuple((key, values[key]) for key in self._within))

    @cached_property
    def list_variables(self) -> list[str]:
        listing = self.record.listing
        return _VARIABLE.findall(" ".join((listing.path, *listing.query.values()))) if listing else []

    @cached_property
    def _within(self) -> list[str]:
        return [key for key in _VARIABLE.findall(self.record.path) if key != "project" and key in self.list_variables]

    @cached_property
    def _is_listed_by_project(self) -> bool:
        return "project" in self.list_variables

    def from_state(
        self, ref: Ref, attributes: Document, *, is_compared: bool = True, neighbours: Neighbours | None = None
    ) -> Resource:
        with _without_values():
            attributes = self.meaning.state(attributes) if self.meaning.state else attributes
            resource = super().from_state(ref, attributes, is_compared=is_compared, neighbours=neighbours)
            return _marked(resource, attributes, self.meaning.state_marks)

    def from_api(self, ref: Ref, body: Document, neighbours: Neighbours | None = None) -> Resource:
        with _without_values():
            body = self.meaning.body(body) if self.meaning.body else body
            return _marked(super().from_api(ref, body, neighbours), body, self.meaning.api_marks)


def _may_be_same(one: str, other: str) -> bool:
    """A name may be given as a path, an address or a number, in any case, and a DNS name without its last dot."""
    first, second = (re.split("[/:]", unquote(each).partition("@")[0])[-1].rstrip(".").lower() for each in (one, other))
    return first == second or first.isdigit() != second.isdigit()


@contextmanager
def _without_values() -> Iterator[None]:
    """Drop the text of an error in reading a document, because it can quote a secret value."""
    try:
        yield
    except _MALFORMED:
        raise ValueError("An attribute has the wrong type") from None


def is_plain(path: str) -> bool:
    """Return whether a path leads where it says. An HTTP client would resolve an empty or dotted segment."""
    return {"", ".", ".."}.isdisjoint(path.split("/"))


def _marked(resource: Resource, document: Document, paths: tuple[str, ...]) -> Resource:
    return structs.replace(resource, marks={path: pick(document, path) for path in paths}) if paths else resource


def kinds_from(name: str, host: str, record: KindRecord, meanings: Mapping[str, Meaning]) -> Iterator[ServiceKind]:
    """Yield the kind with this full name, and then the kinds of the grants on it."""
    service, _, short = name.partition(".")
    meaning = meanings.get(short, Meaning())
    record = meaning.record(record)
    attribute = record.labels_attribute
    # The provider gives its default labels to the others. User labels are a map like any other, which it owns whole.
    has_labels = bool(record.labels and attribute and not attribute.endswith("user_labels"))
    labels = [replace(fields.labels(record.labels or ""), state=("terraform_labels", attribute or ""))]
    whole = ServiceKind(
        service,
        name,
        meaning.noun or noun_for(short),
        name,
        (Scope(SERVICE, record.terraform_types),),
        is_listed=bool(record.listing and not record.listing.summary),
        fields=(*(labels if has_labels else ()), *meaning.fields),
        overrides={**({} if has_labels else _user_labels(name, record)), **meaning.overrides},
        labels_attribute=attribute if has_labels and attribute else "labels",
        confirms=meaning.confirms,
        is_shareable=meaning.is_shareable,
        default_grants=meaning.default_grants,
        grant_command=meaning.grant_command,
        console_pages={SERVICE: meaning.console} if meaning.console else {},
        host=host,
        record=record,
        meaning=meaning,
    )
    yield whole
    is_readable = record.grants and (record.grants.read or meaning.policy)
    for sort, type_name in record.grants.terraform_types.items() if record.grants and is_readable else ():
        layout, shared = GRANTS[sort]
        own = meanings.get(f"{short}.{layout.collection}", Meaning())
        options: dict[str, Any] = {**shared, "overrides": {**shared["overrides"], **own.overrides}}
        yield ServiceKind(
            service,
            f"{name}.{layout.collection}",
            own.noun or noun_for(layout.collection),
            layout.collection,
            (Scope(SERVICE, (type_name,)),),
            parent=whole,
            part=replace(layout, private=(*layout.private, *own.private)),
            aliases=dict.fromkeys(own.aliases, type_name),
            host=host,
            record=record,
            meaning=own,
            **options,
        )


def _user_labels(name: str, record: KindRecord) -> Table:
    """Say where the API keeps a map of user labels, which the generator records apart from the other attributes."""
    if not (record.labels and record.labels_attribute):
        return {}
    block = facts_of(name).get(record.labels_attribute.rpartition(".")[0])
    return {record.labels_attribute: Override(api=record.labels.removeprefix(f"{block.api}." if block else ""))}
