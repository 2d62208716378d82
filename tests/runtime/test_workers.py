import threading

from driftd.runtime.deadline import Deadline
from driftd.runtime.workers import run_all


def test_a_job_that_misses_the_deadline_gets_its_stand_in():
    released = threading.Event()
    results = run_all(
        lambda job: job == "quick" or released.wait(60), ["quick", "stuck"], Deadline(0.1), if_late=str.upper
    )
    released.set()
    assert results == {"quick": True, "stuck": "STUCK"}
