import pickle
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
import pytest
import umfx
from support import LONG, assert_same, eventually, finish, kill, line_from, shared_objects, start


def is_absent(name: str) -> bool:
    try:
        umfx.named(name, timeout=0)
    except TimeoutError:
        return True
    return False


def test_racing_processes_load_once(name: str) -> None:
    racers = [start("""
        def load():
            print("loading", end=" ")
            time.sleep(0.2)
            return {"w": np.arange(1000), "name": "model"}
        weights = umfx.named(sys.argv[1], create=load)
        print(weights["w"].sum(), weights["name"])
        sys.stdin.read()""", name) for _ in range(3)]
    assert sorted(map(line_from, racers)) == ["499500 model"] * 2 + ["loading 499500 model"]
    for racer in racers:
        finish(racer)
    assert is_absent(name)


def test_a_name_outlasts_its_creator_and_goes_with_its_last_view(name: str) -> None:
    before = shared_objects()
    creator = start("w = umfx.named(sys.argv[1], lambda: np.arange(99)); input()", name)
    view = umfx.named(name, timeout=LONG)[10:]
    kill(creator)
    assert finish(start("print(umfx.named(sys.argv[1], timeout=30)[98])", name)) == "98"
    del view
    assert is_absent(name)
    eventually(lambda: shared_objects() <= before)


def test_another_takes_over_from_a_creator_that_fails(name: str) -> None:
    with pytest.raises(ZeroDivisionError):
        umfx.named(name, lambda: 1 / 0)
    creator = start("umfx.named(sys.argv[1], lambda: print('loading') or input())", name)
    line_from(creator)
    with pytest.raises(TimeoutError, match="still filling"):
        umfx.named(name, lambda: np.ones(1), timeout=0.05)
    kill(creator)
    assert umfx.named(name, lambda: np.ones(3), timeout=LONG).sum() == 3


def test_arrays_are_read_only_unless_asked(name: str) -> None:
    array = umfx.named(name, lambda: np.zeros(3))
    passed = pickle.loads(ForkingPickler.dumps(array))
    for view in (array, passed):
        with pytest.raises(ValueError):
            view[0] = 1
        with pytest.raises(ValueError):
            view.flags.writeable = True
    umfx.named(name, writable=True)[:] = 2
    assert array.sum() == passed.sum() == 6


def test_a_large_state_dict_keeps_its_ties(name: str) -> None:
    state = {f"layers.{number}.weight": np.full((2, 3), number, "f2") for number in range(3000)}
    state["shared"], state["tied"] = umfx.zeros(4), state["layers.0.weight"]
    kept = umfx.named(name, lambda: state)
    got = umfx.named(name)
    assert list(got) == list(kept) == list(state)
    for key, array in state.items():
        assert_same(got[key], array)
    assert np.shares_memory(got["tied"], got["layers.0.weight"])


@pytest.mark.parametrize("value", [7, b"x" * 999, np.zeros((0, 2)), {}], ids=type)
def test_values_without_contents_can_be_made(name: str, value: Any) -> None:
    assert repr(umfx.named(name, lambda: value)) == repr(value)


@pytest.mark.parametrize("bad, error", [("", ValueError), ("é" * 101, ValueError),
                                        ("a\0b", ValueError), (b"a", TypeError)], ids=type)
def test_bad_names_are_refused(bad: Any, error: type[Exception]) -> None:
    for use in (umfx.named, umfx.Sender, umfx.Receiver):
        with pytest.raises(error):
            use(bad)
