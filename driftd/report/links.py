"""Links to a finding's resource in the Cloud console, and to its audit entries in Logs Explorer.

Google does not promise the console's URLs. Nor does a link say that the resource exists.
"""

import json
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from urllib.parse import quote

from driftd.catalog.registry import console_page
from driftd.model.findings import Finding
from driftd.model.refs import LOCATIONS, ORGANIZATION, PROJECTS, Ref

CONSOLE = "https://console.cloud.google.com"

_SEARCH = "search;q={name}"
"""A kind with no known page gets the console's search, which is better than a guessed page."""

_RANGES_IN_DAYS = (30, 90, 365)
_MARGIN = timedelta(days=7)
"""The range needs a margin, since a write comes before the scan that finds it and a link is opened later."""


@dataclass(frozen=True, slots=True)
class Links:
    console: str | None = None
    logs: str | None = None


def links(finding: Finding, now: datetime) -> Links:
    """A part has its parent's links, and a finding without a resource has none."""
    if not finding.resource:
        return Links()
    ref = finding.resource.whole
    project = _encoded(ref.project)
    template, variables = console_page(ref)
    page = (template or _SEARCH).format_map({key: _encoded(value) for key, value in variables.items()})
    # A path does not say which organisation or folder owns it, so there the reader has to choose.
    scope = "" if ref.project == ORGANIZATION else f"?project={project}"
    logs = f"logs/query;query={_encoded(_query(ref))};duration=P{_days(finding, now)}D"
    return Links(f"{CONSOLE}/{page}{scope.replace('?', '&') if '?' in page else scope}", f"{CONSOLE}/{logs}{scope}")


def _query(ref: Ref) -> str:
    """Log entries name the project by ID or by number, so only the path after it is matched."""
    if not ref.is_compute:
        return _service_query(ref)
    path = ref.removeprefix(f"{PROJECTS}/{ref.project}").removeprefix(LOCATIONS)
    if not path:
        match = '=~"^projects/[^/]+$"'
    elif re.fullmatch(r"[A-Za-z0-9/-]+", path):
        # As a substring, "web" would match "web-2" too.
        match = f'=~"{path}$"'
    else:
        match = f":{json.dumps(path)}"
    return f'protoPayload.serviceName="{ref.host}"\nprotoPayload.resourceName{match}\nNOT logName:"data_access"'


def _service_query(ref: Ref) -> str:
    """This includes the Data Access log only for a kind whose writes may be there."""
    from driftd.catalog.rest.audit import audit_name, is_followed, search_terms

    terms = " OR ".join(f"{field}:{json.dumps(text)}" for field, text in search_terms(ref).items())
    writes_only = '\nNOT logName:"data_access"' if is_followed(ref) else ""
    return f'protoPayload.serviceName="{audit_name(ref.host)}"\n({terms}){writes_only}'


def _days(finding: Finding, now: datetime) -> int:
    """Return the shortest range that holds the finding's start and its known writes, or else the longest."""
    earliest = min([finding.first_seen or now, *(write.time for write in finding.changed_by or ())])
    age = now - earliest + _MARGIN
    return next((days for days in _RANGES_IN_DAYS if age.days < days), _RANGES_IN_DAYS[-1])


def _encoded(text: str) -> str:
    return quote(text, safe="")
