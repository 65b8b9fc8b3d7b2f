"""Large arrays reuse the memory of dead ones."""

import gc
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import condbias as cb


def values(replicates, seed=0):
    return np.random.default_rng(seed).normal(size=(replicates, 50))


@pytest.fixture
def traced():
    """With the collector off, as it in effect is in a loop that keeps nothing."""
    gc.collect()
    gc.disable()
    tracemalloc.start()
    yield tracemalloc.get_traced_memory
    tracemalloc.stop()
    gc.enable()


def test_a_view_keeps_its_memory_from_being_reused():
    view = cb.consensus(values(4000)).influence().bias[5:, ::2]
    before = view.copy()
    for seed in range(1, 4):
        assert not np.shares_memory(view, cb.consensus(values(4000, seed)).influence().bias)
    assert_array_equal(view, before)


@pytest.mark.parametrize("protocol", [1, pickle.HIGHEST_PROTOCOL])
@pytest.mark.parametrize("consensus", [cb.consensus, cb.radiocarbon.consensus])
def test_a_large_fit_and_its_influence_pickle(consensus, protocol):
    fit = consensus(values(4000))
    loaded, influence = pickle.loads(pickle.dumps((fit, fit.influence()), protocol))
    assert_array_equal(loaded.influence().bias, fit.influence().bias)
    assert_array_equal(influence.bias, fit.influence().bias)


def test_a_collection_frees_the_spare_memory(traced):
    assert cb.consensus(values(4000)).influence().bias.nbytes == 1_600_000
    gc.collect()
    assert traced()[0] < 50_000


def test_spare_memory_does_not_pile_up(traced):
    largest = values(20_000)
    for replicates in (4000, 20_000, 6000, 9000, 13_000, 17_000, 5000) * 2:
        assert len(cb.consensus(largest[:replicates]).influence().bias) == replicates
    # The input, a copy and the biases, and less than one more array.
    assert traced()[1] < 4.3 * largest.nbytes
