from sorter.core.backoff import Backoff


def test_the_wait_doubles_up_to_its_limit_and_starts_again_after_a_run_that_lasted():
    backoff = Backoff()
    assert [backoff.wait_s(1) for _ in range(8)] == [0.5, 1, 2, 4, 8, 16, 30, 30]
    assert [backoff.wait_s(61), backoff.wait_s(1)] == [0.5, 1]
