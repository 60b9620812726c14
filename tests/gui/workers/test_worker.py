import threading

import pytest
from gui_driver import run_event_loop, wait_until

from modescope.engine.core.parallel import raise_if_cancelled
from modescope.gui.workers.worker import Job, Worker


@pytest.fixture
def worker(qtbot):
    worker = Worker()
    yield worker
    worker.shut_down()


class BlockingFunction:
    """A job function that blocks until it is released or cancelled."""

    def __init__(self):
        self.started, self.released = threading.Event(), threading.Event()

    def __call__(self):
        self.started.set()
        while not self.released.wait(0.002):
            raise_if_cancelled()
        return "released"


def start_blocking_job(worker, results):
    blocker = BlockingFunction()
    worker.enqueue_job(Job(blocker, results.append))
    wait_until(blocker.started.is_set)
    return blocker


def test_job_runs_on_the_worker_thread_and_calls_back_on_the_gui_thread(worker):
    results = []
    worker.enqueue_job(Job(threading.get_ident, lambda thread_id: results.extend([thread_id, threading.get_ident()])))
    wait_until(lambda: results)
    assert results[0] != results[1] == threading.get_ident()


def test_queued_jobs_all_run_in_order(worker):
    results = []
    for number in range(20):
        worker.enqueue_job(Job(lambda number=number: number, results.append))
    wait_until(lambda: not worker.is_busy)
    assert results == list(range(20))


def test_replace_jobs_keeps_only_the_newest_job(worker):
    results = []
    start_blocking_job(worker, results)
    for number in range(5):
        worker.replace_jobs(Job(lambda number=number: number, results.append))
    wait_until(lambda: not worker.is_busy)
    assert results == [4]


def test_running_job_delivers_its_result_within_the_preempt_timeout(worker):
    results = []
    blocker = start_blocking_job(worker, results)
    for number in range(5):
        worker.replace_jobs(Job(lambda number=number: number, results.append), preempt_timeout=600)
    blocker.released.set()
    wait_until(lambda: not worker.is_busy)
    assert results == ["released", 4]


@pytest.mark.parametrize("preempt_timeout", [0.02, 600])
def test_running_job_is_preempted_on_timeout_or_on_request(worker, preempt_timeout):
    results = []
    start_blocking_job(worker, results)
    worker.replace_jobs(Job(lambda: "next", results.append), preempt_timeout)
    if preempt_timeout > 1:
        worker.preempt_running_job()
    wait_until(lambda: not worker.is_busy)
    assert results == ["next"]


def test_cancelled_job_runs_no_callback_and_the_next_job_succeeds(worker):
    results = []
    start_blocking_job(worker, results)
    worker.cancel()
    assert not worker.is_busy
    worker.enqueue_job(Job(lambda: "next", results.append))
    wait_until(lambda: results)
    assert results == ["next"]


def test_an_error_is_reported_and_the_next_job_works(worker):
    results = []
    worker.enqueue_job(Job(lambda: 1 / 0, results.append, results.append))
    worker.enqueue_job(Job(lambda: "next", results.append))
    wait_until(lambda: not worker.is_busy)
    assert isinstance(results[0], ZeroDivisionError)
    assert results[1] == "next"


def test_generator_pauses_and_resumes(qtbot):
    pause_event, results = threading.Event(), []
    pause_event.set()
    worker = Worker(should_pause=pause_event.is_set)

    def generate_updates():
        yield "part"
        return "whole"

    worker.enqueue_job(Job(generate_updates, results.append, on_update=results.append))
    wait_until(lambda: results)
    run_event_loop(60)
    assert results == ["part"]
    pause_event.clear()
    wait_until(lambda: not worker.is_busy)
    worker.shut_down()
    assert results == ["part", "whole"]


def test_base_exception_is_reported(worker):
    def raise_base_exception():
        raise BaseException("a panic")

    errors = []
    worker.enqueue_job(Job(raise_base_exception, on_error=errors.append))
    wait_until(lambda: not worker.is_busy)
    assert [str(error) for error in errors] == ["a panic"]
