"""Tasks on threads: their order, their errors, and the reuse of the threads."""

import threading

import pytest

from epimine.runtime.threads import run_all, run_short, run_together


@pytest.mark.parametrize("run", [run_all, run_short])
@pytest.mark.parametrize("threads", [1, 3])
def test_results_are_in_order_also_after_an_error(run, threads):
    with pytest.raises(ZeroDivisionError):
        run(lambda number: 1 // (number - 20), range(50), threads)
    nested = run(lambda number: sum(run(abs, range(number), threads)), iter(range(50)), threads)
    assert nested == [sum(range(number)) for number in range(50)]


@pytest.mark.parametrize("run", [run_all, run_short])
def test_later_calls_use_the_same_threads_and_all_of_them(run):
    all_running = threading.Barrier(5, timeout=60)

    def thread(_):
        all_running.wait()
        return threading.current_thread()

    run(abs, range(100), 5)
    assert set(run(thread, range(5), 5)) == set(run(thread, range(5), 5))


def test_the_calling_thread_is_one_of_those_that_work_together():
    workers, calls, all_began = [], [], threading.Barrier(3)

    def work():
        workers.append(threading.current_thread())
        all_began.wait(60)
        yield

    run_together(work, 3, lambda: calls.append(threading.current_thread()))
    assert len(set(workers)) == 3
    assert threading.current_thread() in workers
    assert set(calls) == {threading.current_thread()}


@pytest.mark.parametrize("caller_fails", [True, False])
def test_an_error_on_one_thread_stops_the_other(caller_fails):
    caller, both_began, has_stopped = threading.current_thread(), threading.Barrier(2), threading.Event()

    def work():
        both_began.wait(60)
        if (threading.current_thread() is caller) == caller_fails:
            raise KeyError
        try:
            while True:
                yield
        finally:
            has_stopped.set()

    with pytest.raises(KeyError):
        run_together(work, 2, lambda: None)
    assert has_stopped.wait(60)
