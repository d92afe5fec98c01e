"""Tasks on threads: their order, their errors, and the reuse of the threads."""

import threading

import pytest

from epimine.runtime.threads import run_all, run_short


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
