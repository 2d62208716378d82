"""The one retry policy: jittered exponential backoff that ends at the deadline."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import tenacity

from driftd.runtime.deadline import current_deadline
from driftd.runtime.logs import log

Result = TypeVar("Result")

_LONGEST_WAIT = 30.0
_THROTTLED_FACTOR = 8
"""Quota refills by the minute, so after a rate limit a short wait would only use up the retries."""


class RetryableError(Exception):
    """A failure that another try may cure. Its text is logged, so it must hold no secret."""

    retry = True
    throttled = False
    wait = 0.0
    """Seconds that the server asked us to wait."""


@dataclass(frozen=True, slots=True)
class Retries:
    times: int
    backoff: float
    """The longest first wait, in seconds. It doubles with each try."""

    def call(self, attempt: Callable[[], Result]) -> Result:
        """Raises the last failure when the tries are used up, or the next wait would pass the current deadline."""
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: isinstance(error, RetryableError) and error.retry),
            wait=lambda state: self.wait(state.attempt_number, _failure(state)),
            stop=tenacity.stop_after_attempt(self.times + 1) | tenacity.stop_before_delay(current_deadline().remaining),
            before_sleep=lambda state: log.debug(
                "retrying", cause=str(_failure(state)), seconds=round(state.upcoming_sleep, 2)
            ),
            reraise=True,
        )(attempt)

    def wait(self, tries: int, error: RetryableError) -> float:
        """Seconds to wait after this many tries have failed."""
        ceiling = self.backoff * 2.0 ** (tries - 1) * (_THROTTLED_FACTOR if error.throttled else 1)
        return min(_LONGEST_WAIT, error.wait + random.uniform(ceiling / 2, ceiling))


def _failure(state: tenacity.RetryCallState) -> RetryableError:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, RetryableError)
    return error
