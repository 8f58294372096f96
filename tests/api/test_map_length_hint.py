"""What an input says about its length never makes a map fail, or allocate for all of it."""

import operator
import sys
import tracemalloc

import pytest
from calls import fail

CLAIMS = {
    "raises": lambda _: fail(NotImplementedError),
    "negative": lambda _: -1,
    "no number": lambda _: "many",
    "too few": lambda _: 3,
    "huge": lambda _: sys.maxsize,
    "overflows": lambda _: 10**30,
}


class Stream:
    def __init__(self, count):
        self.items = iter(range(count))

    def __iter__(self):
        return self

    def __next__(self):
        return next(self.items)


@pytest.fixture(params=["map", "map_unordered"])
def mapper(request, make_pool):
    return getattr(make_pool(2, log_unread_errors=False), request.param)


@pytest.mark.parametrize("buffersize", [None, 4])
@pytest.mark.parametrize("claim", CLAIMS)
@pytest.mark.parametrize("name", ["__len__", "__length_hint__"])
def test_input_may_be_wrong_about_its_length(mapper, name, claim, buffersize):
    stream = type("Claiming", (Stream,), {name: CLAIMS[claim]})(100)
    mapped = mapper(abs, stream, buffersize=buffersize)
    assert operator.length_hint(mapped) >= 0
    assert sorted(mapped) == list(range(100))


@pytest.mark.parametrize("length", [10**8, 10**12, 10**30])
def test_listing_a_vast_map_allocates_only_for_what_it_gets(mapper, length):
    tracemalloc.start()
    try:
        with pytest.raises(KeyError):
            list(mapper({0: 0}.__getitem__, range(length), buffersize=4))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 20_000_000
