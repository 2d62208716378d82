"""What Compute operations and audit log entries have in common."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated, Generic, TypeVar

import msgspec

from driftd.gcp.calls import Caller, RawCall
from driftd.gcp.failures import CallError
from driftd.model.feed import LATE
from driftd.model.gaps import Reason
from driftd.model.refs import Ref, localise

Item = TypeVar("Item")
Time = Annotated[datetime, msgspec.Meta(tz=True)]

MOST_PAGES = 100
ENOUGH_ITEMS = 500
"""After this many items, a read stops once it has each resource's last write, and does not look for earlier ones."""

_TARGET = re.compile(r"(?:^|/)(projects/[^/]+(?:/(?:global|(?:zones|regions)/[^/]+)/[A-Za-z]+(?:/.+)?)?)$")


@dataclass
class Pager(Generic[Item]):
    """Reads a list one page at a time. What it has read is kept when a later page fails."""

    caller: Caller
    first: RawCall
    decode: Callable[[bytes], tuple[list[Item], str]]
    """Return a page's items and the next page's token. An empty page with a token is not the end."""
    if_too_long: str
    items: list[Item] = field(default_factory=list)
    pages: int = 0
    has_ended: bool = False
    error: CallError | None = None
    """What kept the list from being read to its end."""
    is_too_long: bool = False
    _token: str = ""

    @property
    def has_more(self) -> bool:
        return not (self.has_ended or self.error)

    def read_page(self) -> list[Item]:
        if self.pages == MOST_PAGES:
            cause = f"there are more than the limit of {MOST_PAGES} pages"
            self.error = CallError(self.first.subject.gap(Reason.API_ERROR, cause, self.if_too_long))
            self.is_too_long = True
            return []
        self.pages += 1
        call = self.first.continued(self._token) if self._token else self.first
        try:
            found, self._token = self.caller.make(call, self.decode)
        except CallError as error:
            # That gap would advise raising a timeout that does not govern the feed.
            is_late = error.gap.reason is Reason.TIMEOUT
            self.error = CallError(replace(error.gap, message=LATE)) if is_late else error
            self.is_too_long = is_late and len(self.items) > ENOUGH_ITEMS
            return []
        self.items += found
        self.has_ended = not self._token
        return found


def target_of(link: str, project: str) -> Ref | None:
    """Return the whole resource that a link or path in a project's feed names."""
    match = _TARGET.search(link.partition("?")[0].replace("%3A", ":"))
    return localise(Ref(match[1]), project).whole if match else None


def method_of(name: str) -> str:
    """Google spells one method as ``patch``, ``compute.subnetworks.patch`` or ``v1.compute.subnetworks.patch``."""
    return name.rpartition(".")[2]
