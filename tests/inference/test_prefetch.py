import threading

import pytest

from sam_isa_plugins.inference.prefetch import prefetched, streamed


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("count", [0, 1, 9])
def test_results_come_in_order_and_an_error_stays_with_its_item(count, depth):
    steps = (
        lambda item: item + 0 / (item - 2),
        lambda _, x: x * x + 0 / (x - 4),
        lambda item, x, y: x + y + 0 / (item - 8),
    )
    outcomes = [
        (item, future.exception() or future.result()) for item, future in prefetched(range(count), *steps, depth)
    ]
    assert [(item, None if isinstance(value, ZeroDivisionError) else value) for item, value in outcomes] == [
        (item, None if item in (2, 4, 8) else item + item * item) for item in range(count)
    ]


def test_reading_and_writing_go_on_beside_the_model_and_stay_near_it():
    together, read = threading.Barrier(3, timeout=20), []

    def meeting_at(wanted):
        def step(item, *_):
            if item == wanted:
                together.wait()
            return item

        return step

    def reading(item):
        read.append(item)
        return meeting_at(5)(item)

    for item, future in prefetched(range(20), reading, meeting_at(4), meeting_at(3)):
        assert future.result() == item and max(read) <= item + 2


def test_nothing_else_is_held_beside_an_item_that_goes_alone():
    events = []

    def noting(step):
        return lambda item, *_: events.append((step, item))

    list(prefetched(range(8), *map(noting, "rcw"), depth=3, goes_alone=lambda item: item in (3, 4)))
    assert events[9:15] == [(step, item) for item in (3, 4) for step in "rcw"]


@pytest.mark.parametrize("at_once", [1, 2])
def test_a_stream_is_finished_in_order_and_ends_at_its_first_error(at_once):
    finished, together = [], threading.Barrier(at_once, timeout=20)

    def start(item):
        if item in (2, 3):
            together.wait()
        return lambda: finished.append(item + 0 // (item - 9))

    streamed(iter(range(8)), start, at_once)
    assert finished == list(range(8))
    with pytest.raises(ZeroDivisionError):
        streamed(iter(range(8, 99)), start, at_once)
    assert max(finished) <= 9 + at_once
