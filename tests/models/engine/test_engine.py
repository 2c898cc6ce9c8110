"""The loop alone, with a runner that counts instead of computing."""

import threading
from concurrent.futures import wait
from contextlib import closing
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.engines import engine_with
from harness.waiting import wait_until
from speechmill_models.engine.loop import Engine
from speechmill_models.engine.request import Sequence
from speechmill_models.errors import EngineClosedError

FOREVER = 10**12


@dataclass(eq=False, kw_only=True)
class Count(Sequence):
    target: int
    fails_in: str | None
    value: int = 0


class Counter:
    def __init__(self, num_slots=2, prefill_size=1):
        self.num_slots, self.prefill_size = num_slots, prefill_size
        self.owners = {}
        self.decoding = threading.Event()

    def open(self, request):
        return Count(target=request[0], fails_in=request[1])

    def prefill(self, sequences):
        for sequence in sequences:
            assert sequence.slot in range(self.num_slots)
            assert self.owners.setdefault(sequence.slot, sequence) is sequence, "not cleared"
        self._step(sequences, "prefill")

    def decode(self, sequences):
        assert {sequence.slot: sequence for sequence in sequences} == self.owners
        self.decoding.set()
        self._step(sequences, "decode")

    def result(self, sequence):
        self._fail(sequence, "result")
        return sequence.value

    def clear(self, slot):
        self._fail(self.owners.pop(slot), "clear")

    def _step(self, sequences, stage):
        for sequence in sequences:
            self._fail(sequence, stage)
            sequence.value += 1
            sequence.finished = sequence.value >= sequence.target

    def _fail(self, sequence, stage):
        if sequence.fails_in == stage:
            raise OSError(stage)


def test_a_slot_is_reused_while_its_neighbour_still_runs():
    with engine_with(Counter) as engine:
        endless = engine.submit((FOREVER, None))
        short = [engine.submit((count, None)) for count in range(1, 20)]
        assert [future.result(10) for future in short] == list(range(1, 20))
        assert not endless.done()


def test_cancelling_a_running_request_frees_its_slot():
    runner = Counter(num_slots=1)
    with engine_with(lambda: runner) as engine:
        endless, waiting = engine.submit((FOREVER, None)), engine.submit((3, None))
        assert runner.decoding.wait(10)
        assert endless.cancel()
        assert waiting.result(10) == 3
        assert wait([endless], 10).done == {endless}


def test_a_failed_prefill_spares_the_running_requests():
    with engine_with(Counter) as engine:
        good, bad = engine.submit((5000, None)), engine.submit((1, "prefill"))
        assert str(bad.exception(10)) == "prefill"
        assert good.result(10) == 5000


def test_closing_fails_what_is_unfinished_and_refuses_more():
    engine = Engine()
    queue = engine.load(Counter)
    futures = [queue.submit((FOREVER, None)) for _ in range(5)]
    engine.close()
    assert all(isinstance(future.exception(0), EngineClosedError) for future in futures)
    with pytest.raises(EngineClosedError):
        queue.submit((1, None))
    with pytest.raises(EngineClosedError):
        engine.load(Counter)


def test_a_broken_device_stops_the_engine_and_says_why():
    with engine_with(Counter) as engine:
        endless, _ = engine.submit((FOREVER, None)), engine.submit((2, "clear"))
        assert "stopped: clear" in str(endless.exception(10))
        assert engine.fault(600) == "the device failed: clear"


def test_an_error_while_loading_reaches_the_caller_and_spares_the_other_models():
    with closing(Engine()) as engine:
        running = engine.load(Counter).submit((5000, None))
        with pytest.raises(ZeroDivisionError):
            engine.load(lambda: 1 / 0)
        assert running.result(10) == 5000


def test_models_take_turns_on_one_thread():
    threads = set()

    class Noting(Counter):
        def _step(self, sequences, stage):
            threads.add(threading.current_thread())
            super()._step(sequences, stage)

    with closing(Engine()) as engine:
        first = engine.load(Noting)
        endless = [first.submit((FOREVER, None)) for _ in range(3)]
        second = engine.load(Noting)
        assert [second.submit((n, None)).result(10) for n in (1, 500)] == [1, 500]
        for future in endless:
            future.cancel()
        second.submit((FOREVER, None))
        assert first.submit((500, None)).result(10) == 500
    assert len(threads) == 1


@given(
    st.lists(
        st.tuples(
            st.integers(1, 30),
            st.sampled_from([None, None, None, "prefill", "decode", "result"]),
            st.booleans(),
        ),
        max_size=25,
    ),
    st.integers(1, 5),
    st.integers(1, 6),
)
def test_every_future_resolves_and_every_slot_comes_back(plan, num_slots, prefill_size):
    runner = Counter(num_slots, prefill_size)
    with engine_with(lambda: runner) as engine:
        futures = [engine.submit((FOREVER if cancel else n, stage)) for n, stage, cancel in plan]
        for future, (_, _, cancel) in zip(futures, plan, strict=True):
            if cancel:
                future.cancel()
        assert not wait(futures, 10).not_done
        assert runner.owners == {}
    for future, (count, _, _) in zip(futures, plan, strict=True):
        if not future.cancelled():
            assert isinstance(future.exception(), OSError) or future.result() == count


def test_a_higher_priority_gets_the_next_slot():
    runner, order = Counter(num_slots=1), []
    with engine_with(lambda: runner) as engine:
        endless = engine.submit((FOREVER, None))
        assert runner.decoding.wait(10)
        futures = [
            engine.submit((n, None), priority) for n, priority in ((1, 0), (2, 9), (3, 0), (4, 9))
        ]
        for future in futures:
            future.add_done_callback(lambda done: order.append(done.result()))
        steps = engine.num_steps
        wait_until(lambda: engine.num_steps > steps + 1)  # all four are in its queue
        endless.cancel()
        wait_until(lambda: len(order) == 4)
    assert order == [2, 4, 1, 3]


@given(st.integers(0, 8), st.integers(1, 8), st.lists(st.integers(2, 20), min_size=1, max_size=20))
def test_out_of_memory_shrinks_the_batch_and_fails_only_what_cannot_fit(room, prefill_size, counts):
    class Cramped(Counter):
        def _step(self, sequences, stage):
            super()._step(sequences, stage)
            if len(sequences) > room:
                raise RuntimeError("CUDA out of memory")

    with engine_with(lambda: Cramped(8, prefill_size)) as engine:
        futures = [engine.submit((count, None)) for count in counts]
        outcomes = [future.result() if not future.exception(10) else None for future in futures]
    assert outcomes == (counts if room else [None] * len(counts))
