import pytest

from driftd.config.schema import Compute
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


@pytest.mark.parametrize("other_failures", [0, 4])
def test_the_default_retries_outlast_a_minute_of_rate_limits(monkeypatch, other_failures):
    waits, settings = [], Compute()
    monkeypatch.setattr("time.sleep", waits.append)
    monkeypatch.setattr("random.uniform", min)

    def attempt():
        error = RetryableError()
        error.throttled = len(waits) >= other_failures
        raise error

    with pytest.raises(RetryableError):
        Retries(settings.retries, settings.backoff.total_seconds()).call(attempt)
    assert sum(waits[other_failures:]) >= 60


def test_a_servers_wait_is_obeyed_up_to_a_minute():
    error = RetryableError()
    for error.wait, least in ((45, 45), (86400, 60)):
        assert least <= Retries(5, 0.25).wait(1, error) < least + 1
