"""The one retry policy: jittered exponential backoff that ends at the deadline."""

import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import tenacity

from driftd.runtime.deadline import current_deadline
from driftd.runtime.logs import log

Result = TypeVar("Result")

_LONGEST_BACKOFF = 30.0
_LONGEST_ASKED_WAIT = 60.0
_THROTTLED_FACTOR = 16
"""Quota refills by the minute. With the default settings, the waits after a rate limit add up to at least that."""


class RetryableError(Exception):
    """A failure that another try may cure. Its text is logged, so it must hold no secret."""

    retry = True
    throttled = False
    wait = 0.0
    """The server asked for a wait of this many seconds."""


@dataclass(frozen=True, slots=True)
class Retries:
    times: int
    backoff: float
    """The longest first wait, in seconds. It doubles with each try."""

    def call(self, attempt: Callable[[], Result]) -> Result:
        """Call ``attempt`` until it succeeds, the tries are used up, or the next wait would pass the deadline.

        Rate limits are counted apart from other failures, which would otherwise leave too few tries to outlast one.
        """
        failures: Counter[bool] = Counter()

        def tries(state: tenacity.RetryCallState) -> int:
            return failures[_failure(state).throttled]

        is_late = tenacity.stop_before_delay(current_deadline().remaining)
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, RetryableError) and error.retry),
            after=lambda state: failures.update([_failure(state).throttled]),
            wait=lambda state: self.wait(tries(state), _failure(state)),
            stop=lambda state: tries(state) > self.times or is_late(state),
            before_sleep=lambda state: log.debug(
                "retrying", cause=str(_failure(state)), seconds=round(state.upcoming_sleep, 2)
            ),
            reraise=True,
        )(attempt)

    def wait(self, tries: int, error: RetryableError) -> float:
        """Return the seconds to wait after this many tries have failed."""
        ceiling = self.backoff * 2.0 ** (tries - 1) * (_THROTTLED_FACTOR if error.throttled else 1)
        return min(_LONGEST_ASKED_WAIT, error.wait) + min(_LONGEST_BACKOFF, random.uniform(ceiling / 2, ceiling))


def _failure(state: tenacity.RetryCallState) -> RetryableError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, RetryableError)
    return error
