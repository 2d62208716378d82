import threading

from driftd.runtime.deadline import Deadline, current_deadline
from driftd.runtime.workers import run_all


def test_a_job_that_misses_the_deadline_gets_its_stand_in():
    released = threading.Event()
    results = run_all(
        lambda job: job == "quick" or released.wait(60), ["quick", "stuck"], Deadline(0.1), if_late=str.upper
    )
    released.set()
    assert results == {"quick": True, "stuck": "STUCK"}


def test_jobs_get_the_whole_time_until_one_has_ended_and_none_afterwards():
    deadlines = run_all(lambda _: (current_deadline(), current_deadline().remaining), [1], Deadline(600), if_late=str)
    [(deadline, seconds)] = deadlines.values()
    assert (seconds > 300, deadline.remaining) == (True, 0)
