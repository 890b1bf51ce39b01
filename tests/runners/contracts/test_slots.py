import time
from contextlib import ExitStack

from pytest_agentproof.interpreter import in_background
from pytest_agentproof.runners.contracts.slots import Slots


def queue(slots, order, name, side, is_urgent=bool):
    def attempt():
        with slots.slot(side, is_urgent):
            order.append(name)

    waiting, started = len(slots._queued), in_background(attempt)
    while len(slots._queued) == waiting:
        time.sleep(0.001)
    return started


def order_beside(holder):
    slots, order, urgent = Slots(2), [], []
    with slots.slot(holder, bool), slots.slot("after", bool) as give_up:
        attempts = [queue(slots, order, side, side) for side in ("after", "before")]
        attempts.append(queue(slots, order, "urgent", "after", lambda: bool(urgent)))
        urgent.append(True)
        give_up()
        for each in attempts:
            each.result(10)
    return order


def test_the_base_goes_first_but_leaves_the_patch_a_slot_and_an_urgent_attempt_overtakes_both():
    assert order_beside("after") == ["urgent", "before", "after"]
    assert order_beside("before") == ["urgent", "after", "before"]


def test_only_so_many_attempts_wait_without_a_slot(monkeypatch):
    monkeypatch.setattr("pytest_agentproof.runners.contracts.slots._MOST_WAITING", 1)
    slots, order = Slots(1), []
    with ExitStack() as held:
        for _ in range(2):
            held.enter_context(slots.slot("before", bool))()
        last = queue(slots, order, "last", "before")
        assert not order
    last.result(10)
