"""The pacer settles on the quicker way, and spends little on finding which that is."""

import pytest

from exprser_runtime.formats.columns import pacer

FULL = 1000


def simulate(monkeypatch, cost, amount=25 * FULL):
    """The turns that get through `amount`, and their time, given `cost(in columns, done)`."""
    clock, done, turns = [0.0], 0, []
    monkeypatch.setattr(pacer, "thread_time", lambda: clock[0])
    paced = pacer.Pacer()
    while done < amount:
        turns.append(turn := paced.next_turn())
        with paced.timing(turn, size := int(FULL * turn.scale)):
            clock[0] += size * cost(turn.columns, done)
        done += size
    return turns, clock[0] / done


@pytest.mark.parametrize("ratio", [0.05, 0.5, 0.9, 1.1, 1.4, 1.9, 3.9, 10])
def test_a_run_costs_little_more_than_the_quicker_way_alone(monkeypatch, ratio):
    _, cost = simulate(monkeypatch, lambda columns, _: 1e-5 * (ratio if columns else 1))
    assert cost < 1.05 * 1e-5 * min(ratio, 1)


def test_one_slow_batch_does_not_end_the_use_of_columns(monkeypatch):
    def cost(columns, done):
        return 1e-3 if 20 * FULL <= done < 21 * FULL else 1e-6 if columns else 1e-5

    turns, _ = simulate(monkeypatch, cost)
    assert all(turn.columns for turn in turns[3:])


@pytest.mark.parametrize("small", [0.3, 1.2, 3])
def test_a_slow_first_batch_of_each_size_does_not_end_the_use_of_columns(monkeypatch, small):
    clock, seen, paced = [0.0], set(), pacer.Pacer()
    monkeypatch.setattr(pacer, "thread_time", lambda: clock[0])
    for _ in range(8):
        turn = paced.next_turn()
        ratio = 20 if turn not in seen else small if turn.scale <= 1 / 16 else 0.3
        with paced.timing(turn, size := int(FULL * turn.scale)):
            clock[0] += size * 1e-6 * (ratio if turn.columns else 1)
        seen.add(turn)
    assert turn == (True, 1)


def test_columns_come_back_after_a_stretch_of_odd_records(monkeypatch):
    def cost(columns, done):
        return 1e-5 if not columns else 3e-5 if done < FULL else 1e-6

    assert simulate(monkeypatch, cost, 200 * FULL)[0][-1] == (True, 1)


def test_slow_batches_are_no_larger_than_the_row_readers(monkeypatch):
    turns, _ = simulate(monkeypatch, lambda columns, _: 0.01 if columns else 0.02, 5 * FULL)
    assert max(turn.scale for turn in turns) == 1 / 8
