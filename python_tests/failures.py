"""How a call should fail, and waiting for what must come about."""

import time
from contextlib import contextmanager

import pytest

from python_tests.binding import Failure


@contextmanager
def fails(*codes, phrase="", within=None):
    start = time.monotonic()
    with pytest.raises(Failure) as caught:
        yield
    assert caught.value.code in codes, f"{caught.value.code}: {caught.value}"
    assert phrase in str(caught.value)
    assert within is None or time.monotonic() - start < within


def failure(function, *arguments, **keywords):
    """The code and the message of a call that must fail."""
    with pytest.raises(Failure) as caught:
        function(*arguments, **keywords)
    return caught.value.code, str(caught.value)


def code_of(function, *arguments):
    try:
        function(*arguments)
    except Failure as caught:
        return caught.code
    return "OK"


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
