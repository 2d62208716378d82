import queue
import threading

from driftd.runtime.deadline import Deadline, current_deadline
from driftd.runtime.workers import WorkQueues, run_all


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


def test_a_queue_takes_over_the_threads_of_one_that_has_ended():
    together, quick_threads = threading.Barrier(4, timeout=30), queue.SimpleQueue()

    def work(job):
        if job == "quick":
            return quick_threads.put(threading.current_thread())
        if job < 2:
            quick_threads.put(quick := quick_threads.get())
            return quick.join()
        return together.wait()

    queues = WorkQueues(work, Deadline(60), if_late=str, threads=4, queue_of=type)
    queues.submit(["quick", *range(6)])
    results = dict(queues.collect())
    assert sorted(results[job] for job in range(2, 6)) == [0, 1, 2, 3]
