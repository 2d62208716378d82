import pytest

from driftd.runtime.deadline import Deadline
from driftd.runtime.retries import Retries, RetryableError
from driftd.runtime.workers import run_all


def failing(tries):
    def attempt():
        tries.append(True)
        raise RetryableError

    return attempt


def test_it_stops_after_its_tries():
    with pytest.raises(RetryableError):
        Retries(2, 0.001).call(failing(tries := []))
    assert len(tries) == 3


def test_it_never_waits_past_the_deadline_of_the_job_that_it_runs_in():
    tries = []
    with pytest.raises(RetryableError):
        run_all(Retries(5, 20).call, [failing(tries)], Deadline(5), if_late=lambda _: None)
    assert len(tries) == 1
