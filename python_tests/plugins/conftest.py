"""The fixtures that the tests of plugins share."""

import pytest

from python_tests.eager import Eager
from python_tests.plugins.kit import MISHAPS


@pytest.fixture(autouse=True)
def no_callback_raises():
    yield
    mishaps, MISHAPS[:] = MISHAPS[:], []
    assert not mishaps, mishaps[0]


@pytest.fixture
def eager():
    with Eager() as eager:
        yield eager
