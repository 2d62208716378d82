"""Read states from the workspaces of HCP Terraform and Terraform Enterprise."""

import os
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar
from urllib.parse import quote, urlencode, urljoin

import msgspec

from driftd.model.errors import UnreadableError
from driftd.model.globs import is_glob, matches
from driftd.model.resources import Lock, StateVersion
from driftd.runtime.rate_limit import RateLimiter
from driftd.terraform.backends.base import MissingError, NoStateError, Source, may_exist
from driftd.terraform.backends.remote import GARBLED, Hints, Limits
from driftd.terraform.backends.web import Access, HttpClient, header_value, origin

Data = TypeVar("Data")

_LARGEST_REPLY = 64 << 20
_MOST_PAGES = 1000
_PER_SECOND, _BURST = 24, 4
"""Together these stay under the 30 requests a second that HCP Terraform allows each user."""
_HINTS = Hints(
    denied="Check that the TF_TOKEN_* token is current, and may read the workspace's state versions.",
    missing="Check the organization and workspace. HCP Terraform also says this when the token may not read them.",
)
_BEFORE_APPLY = frozenset(
    {
        *("pending", "fetching", "fetching_completed", "queuing", "pre_plan_running", "pre_plan_completed"),
        *("plan_queued", "planning", "planned", "planned_and_finished", "planned_and_saved"),
        *("cost_estimating", "cost_estimated", "post_plan_running", "post_plan_completed"),
        *("policy_checking", "policy_checked", "policy_override", "policy_soft_failed", "post_plan_awaiting_decision"),
    }
)


class _Identifier(msgspec.Struct):
    id: str
    type: str = ""


class _Relation(msgspec.Struct):
    data: _Identifier | None = None


class _Relations(msgspec.Struct, rename="kebab"):
    current_state_version: _Relation | None = None
    locked_by: _Relation | None = None


class _Timestamps(msgspec.Struct, rename="kebab"):
    applying_at: datetime | None = None


class _Attributes(msgspec.Struct, rename="kebab"):
    name: str = ""
    locked: bool = False
    status: str | None = None
    status_timestamps: _Timestamps | None = None
    hosted_state_download_url: str | None = None


class _Record(msgspec.Struct):
    """A project, a workspace, a run or a state version."""

    id: str
    attributes: _Attributes
    relationships: _Relations = msgspec.field(default_factory=_Relations)


class _Pagination(msgspec.Struct, rename="kebab"):
    next_page: int | None = None


class _Meta(msgspec.Struct):
    pagination: _Pagination = msgspec.field(default_factory=_Pagination)


class _Document(msgspec.Struct, Generic[Data]):
    data: Data
    meta: _Meta = msgspec.field(default_factory=_Meta)


class _Services(msgspec.Struct):
    """The API's paths in a host's discovery document, for the `cloud` block and for the `remote` backend."""

    cloud: str | None = msgspec.field(default=None, name="tfe.v2")
    remote: str | None = msgspec.field(default=None, name="tfe.v2.1")


def _get(web: HttpClient, url: str, access: Access, shape: type[Data]) -> Data:
    body = web.fetch(url, access, _LARGEST_REPLY).body
    try:
        return msgspec.json.decode(body, type=shape)
    except (ValueError, RecursionError):
        raise UnreadableError(GARBLED) from None


def _discover_api(web: HttpClient, host: str, access: Access) -> str:
    """Find the URL of a host's API, as Terraform does."""
    document = f"https://{host}/.well-known/terraform.json"
    try:
        services = _get(web, document, access, _Services)
    except MissingError:
        services = _Services()
    try:
        api = urljoin(document, services.cloud or services.remote or "/api/v2/")
        scheme, other, port = origin(api)
    except ValueError:
        raise UnreadableError(GARBLED) from None
    if (scheme, other, port) != access.origin:
        raise UnreadableError(
            f"has its API at {scheme}://{other}:{port}, and driftd sends a token only to the host that it is for. "
            "Name that host instead, and set its TF_TOKEN_* variable."
        )
    return api.rstrip("/")


@dataclass(frozen=True)
class _Organization:
    backend: "HcpBackend"
    access: Access
    host: str
    name: str

    def get(self, path: str, shape: type[Data]) -> Data:
        return _get(self.backend.web, f"{self.backend.api(self.host, self.access)}/{path}", self.access, shape)

    def project_id(self, name: str) -> str | None:
        path = f"organizations/{self.name}/projects?{urlencode({'filter[names]': name, 'page[size]': 100})}"
        try:
            projects = self.get(path, _Document[list[_Record]]).data
        except MissingError:
            return None
        return next((project.id for project in projects if project.attributes.name == name), None)

    def workspaces(self, tags: Sequence[str], project: str | None) -> Iterator[_Record]:
        """Yield the project's workspaces with all these tags. As in Terraform, an unseen project narrows nothing."""
        names = ",".join(tag for tag in tags if "=" not in tag)
        query = [("search[tags]", names)] if names else []
        for number, pair in enumerate(tag.split("=", 1) for tag in tags if "=" in tag):
            query += zip((f"filter[tagged][{number}][key]", f"filter[tagged][{number}][value]"), pair, strict=True)
        if project and (project_id := self.project_id(project)):
            query.append(("filter[project][id]", project_id))
        page: int | None = 1
        for _ in range(_MOST_PAGES):
            paging = [("page[size]", "100"), ("page[number]", str(page))]
            path = f"organizations/{self.name}/workspaces?{urlencode(query + paging)}"
            document = self.get(path, _Document[list[_Record]])
            yield from document.data
            if (page := document.meta.pagination.next_page) is None:
                return
        raise UnreadableError(f"lists more than {_MOST_PAGES:,} pages of workspaces. Name each one instead.")

    def current_state(self, workspace: _Record) -> _Record:
        return self.get(f"workspaces/{quote(workspace.id, safe='')}/current-state-version", _Document[_Record]).data

    def version(self, workspace: _Record) -> str | None:
        """Return the state's version, or ``None`` if there is none. A 404 alone could also mean no access."""
        if relation := workspace.relationships.current_state_version:
            return relation.data.id if relation.data else None
        try:
            return self.current_state(workspace).id
        except MissingError:
            return None


class Workspace:
    def __init__(self, organization: _Organization, name: str) -> None:
        self._organization = organization
        self._path = f"organizations/{organization.name}/workspaces/{quote(name, safe='')}"
        self.name = f"hcp://{organization.name}/{name}"
        self.key = f"hcp://{organization.host}/{organization.name}/{name}".lower()

    def version(self) -> StateVersion:
        workspace = self._describe()
        if (version := self._organization.version(workspace)) is None:
            raise NoStateError("has no state yet. Apply it once, or leave it out.", self._lock(workspace))
        return StateVersion(version, self._lock(workspace))

    def read(self, limit: int) -> bytes:
        organization = self._organization
        url = organization.current_state(self._describe()).attributes.hosted_state_download_url
        if not url:
            raise UnreadableError("offers no state to download. Let the token read state versions, not only outputs.")
        # On the API's own host this URL needs the token. Anywhere else it is signed, and `access` withholds it.
        url = f"https://{organization.host}{url}" if url.startswith("/") else url
        return organization.backend.web.fetch(url, organization.access, limit).body

    def _describe(self) -> _Record:
        return self._organization.get(self._path, _Document[_Record]).data

    def _lock(self, workspace: _Record) -> Lock | None:
        if not workspace.attributes.locked:
            return None
        holder = workspace.relationships.locked_by
        if not (holder and holder.data and holder.data.type == "runs"):
            return Lock(planning=False, since=None)
        try:
            run = self._organization.get(f"runs/{quote(holder.data.id, safe='')}", _Document[_Record]).data.attributes
        except UnreadableError:
            return Lock(planning=False, since=None)
        since = run.status_timestamps.applying_at if run.status_timestamps else None
        return Lock(planning=run.status in _BEFORE_APPLY, since=since if since and since.tzinfo else None)


class HcpBackend:
    def __init__(self, limits: Limits) -> None:
        self.web = HttpClient(limits)
        self._limiter = RateLimiter(_PER_SECOND * 60, burst=_BURST)
        self._apis: dict[str, str] = {}
        self._asking: dict[str, threading.Lock] = {}

    def api(self, host: str, access: Access) -> str:
        with self._asking.setdefault(host, threading.Lock()):
            if host not in self._apis:
                self._apis[host] = _discover_api(self.web, host, access)
            return self._apis[host]

    def locate(self, url: str, hostname: str | None, tags: Sequence[str], project: str | None) -> Sequence[Source]:
        parts = re.fullmatch(r"([\w-]+)(?:/([\w*?-]*))?", url.partition("://")[2], re.ASCII)
        if parts is None:
            raise UnreadableError("is not hcp://ORGANIZATION/WORKSPACE. Another host goes in TF_CLOUD_HOSTNAME.")
        host = _canonical(hostname or os.environ.get("TF_CLOUD_HOSTNAME") or "app.terraform.io")
        if host is None:
            raise UnreadableError("cannot be read, as TF_CLOUD_HOSTNAME is no host name. Give it with no https://.")
        headers = {"Authorization": f"Bearer {_token(host)}"}
        access = Access(origin(f"https://{host}"), headers, _HINTS, self._limiter, "X-RateLimit-Reset")
        organization, pattern = _Organization(self, access, host, parts[1]), parts[2] or "*"
        if not is_glob(pattern):
            return [Workspace(organization, pattern)]
        found = {
            item.attributes.name: item
            for item in organization.workspaces(tags, project)
            if matches(pattern, item.attributes.name)
        }
        if not found:
            raise UnreadableError("matches no workspace. Check the pattern, and which workspaces the token may read.")
        return [
            Workspace(organization, name)
            for name, record in sorted(found.items())
            if organization.version(record) or (record.attributes.locked and may_exist(Workspace(organization, name)))
        ]

    def close(self) -> None:
        self.web.close()


def _canonical(host: str) -> str | None:
    """Return the host in lower case and Punycode, with a port only if it is not the default."""
    if not re.fullmatch(r"[\w.-]+(:\d+)?", host):
        return None
    try:
        _, name, port = origin(f"https://{host}")
    except ValueError:
        return None
    return name if port == 443 else f"{name}:{port}"


def _token(host: str) -> str:
    """Find the host's token as Terraform does. In the variable's name, ``__`` is a hyphen and ``_`` is a dot."""
    variables = {
        _canonical(name.removeprefix("TF_TOKEN_").replace("__", "-").replace("_", ".")): name
        for name, value in os.environ.items()
        if name.startswith("TF_TOKEN_") and value
    }
    # A shell cannot put a port in a variable's name.
    bare = host.partition(":")[0]
    if variable := variables.get(host) or variables.get(bare):
        return header_value(os.environ[variable], variable)
    raise UnreadableError(f"needs a token. Set TF_TOKEN_{bare.replace('-', '__').replace('.', '_')}.")
