import gc

import numba
import numpy as np
import pytest

from epimine.runtime.jit import helper, inline, kernel


@inline
def _item(values, index):
    return values[index]


@helper
def _larger(values, index):
    return max(_item(values, index), values[0])


@kernel
def _larger_twice(values, index):
    return 2 * _larger(values, index)


@kernel
def _call_by_keyword(values):
    return _larger(values, index=1)


def test_a_helper_is_compiled_for_each_kind_of_argument():
    assert _larger_twice(np.array([1, 3]), 1) == 6
    assert _larger_twice(np.array([1.25, 0.5]), 1) == 2.5
    assert gc.isenabled()


@pytest.mark.skipif(not numba.config.BOUNDSCHECK, reason="the kernels as they ship do not check")
def test_bounds_checks_reach_helpers():
    with pytest.raises(IndexError):
        _larger_twice(np.array([1, 3]), 2)


def test_keywords_are_refused():
    with pytest.raises(TypeError, match="positional arguments only"):
        _call_by_keyword(np.array([1, 3]))


def test_a_users_own_numba_code_compiles_as_before():
    _larger_twice(np.array([1, 3]), 1)
    assert numba.njit(lambda count: (np.arange(max(count, 1)) * 2 + 1).sum())(3) == 9


@kernel
def _store(values, index, value):
    values[index] = value
    return values[index] ** 2


def test_an_item_is_reached_as_in_numpy():
    values = np.zeros(6, np.int16)
    assert _store(values, -1, 3) == 9
    assert _store(values[::2], 1, 2.0) == 4
    assert values.tolist() == [0, 0, 2, 0, 0, 3]
    if numba.config.BOUNDSCHECK:
        with pytest.raises(IndexError):
            _store(values, 6, 1)
