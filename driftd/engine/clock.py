"""A scan's time, checked against the API's, so that a clock that jumps makes nothing look old."""

import time
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from driftd.model.text import duration

_TOLERANCE = timedelta(minutes=1)


@dataclass(frozen=True)
class Clock:
    local: datetime
    """When the scan started, by this machine's clock."""
    is_trusted: bool = False
    """Whether the caller chose that time, in which case it is not checked."""
    api: datetime | None = None
    """The same moment by the API's clock, once the API has answered."""
    started: float = field(default_factory=time.monotonic)

    def checked(self, api_offset: float | None) -> "Clock":
        """Return the clock with the API's time. ``api_offset`` is the API's Unix time less ``time.monotonic()``."""
        if api_offset is None or self.is_trusted:
            return self
        return replace(self, api=datetime.fromtimestamp(round(api_offset + self.started), self.local.tzinfo))

    @property
    def is_confirmed(self) -> bool:
        return self.is_trusted or self.api is not None

    @property
    def stamp(self) -> datetime:
        """The time to record as the start of a wait: the API's, if the two differ."""
        return self.api if self.api and abs(self.api - self.local) > _TOLERANCE else self.local

    @property
    def now(self) -> datetime:
        """The time to measure an age to: the earlier of the two."""
        return min(self.local, self.stamp)

    def current(self) -> datetime:
        return self.stamp + timedelta(seconds=time.monotonic() - self.started)

    @property
    def notes(self) -> list[str]:
        if self.stamp == self.local:
            return []
        skew = f"{duration(abs(self.local - self.stamp))} {'ahead of' if self.local > self.stamp else 'behind'}"
        return [f"This machine's clock is {skew} the Compute API's. Ages are measured to the earlier of the two."]
