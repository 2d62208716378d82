from driftd.runtime.rate_limit import RateLimiter


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def test_a_project_gets_a_burst_and_then_its_rate():
    budget = RateLimiter(60, Clock())
    assert [budget.reserve("a", 2) for _ in range(13)] == [*[0] * 10, 1, 2, None]
    assert budget.reserve("b", 0) == 0


def test_throttling_slows_one_project_until_it_has_been_quiet():
    budget = RateLimiter(60, clock := Clock())
    budget.throttled("a")
    budget.throttled("a")
    assert (budget.reserve("a", 99), budget.reserve("b", 99)) == (4, 0)
    clock.now += 120
    assert [budget.reserve("a", 99) for _ in range(11)][-2:] == [0, 1]
