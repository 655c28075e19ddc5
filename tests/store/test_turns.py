import contextlib
import time

from ai_rocm.store.threads import start
from ai_rocm.store.turns import Turns


def test_a_free_place_goes_to_the_highest_rank():
    turns, served, threads = Turns(1), [], []

    def wait(size):
        with turns.one_for(size):
            served.append(size)

    with turns.one_for(1):
        for size in (5, 70, 5, 900):
            threads.append(start(lambda size=size: wait(size)))
        while len(turns._waiting) + len(served) < len(threads):
            time.sleep(0.001)
        assert served == []
    for thread in threads:
        thread.join(10)
    assert served == [900, 70, 5, 5]


def test_a_failure_gives_its_place_back():
    turns, served = Turns(1), []

    def twice():
        for number in range(2):
            with contextlib.suppress(OSError), turns.one_for(1):
                served.append(number)
                raise OSError

    start(twice).join(10)
    assert served == [0, 1]
