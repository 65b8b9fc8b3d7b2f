import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import condbias as cb
from condbias._kernels import forward

nan = np.nan


def clustered(seed=1, count=60):
    """Simulated results, of which the first fifth agree with each other but not with the rest."""
    rng = np.random.default_rng(seed)
    value = rng.normal(size=count)
    value[: count // 5] = rng.normal(6, 0.3, count // 5)
    return value


def test_exposes_a_cluster_that_single_deletion_masks():
    fit = cb.consensus(clustered(), np.ones(60))
    assert np.abs(fit.influence().studentized_residual).max() < 2.5
    assert not fit.calibrate(999, rng=0).flagged().any()
    search = fit.forward_search()
    assert sorted(search.outliers) == sorted(search.order[-12:]) == list(range(12))
    assert 45 < search.signal <= search.clean_size == 48
    assert search.estimate[search.size == 48] == pytest.approx(fit.without(search.outliers).estimate)
    assert "finds 12 outliers" in search.verdict()


def test_exposes_a_cluster_at_high_leverage():
    rng = np.random.default_rng(2)
    design = np.column_stack([np.ones(100), rng.normal(size=(100, 3))])
    y = design.sum(axis=1) + rng.normal(size=100)
    design[:20, 1:], y[:20] = rng.normal(4, 0.2, (20, 3)), rng.normal(-10, 0.2, 20)
    fit = cb.predict(y, design)
    assert np.abs(fit.influence().studentized_residual[:20]).max() < 1.5
    assert sorted(fit.forward_search().outliers) == list(range(20))


@pytest.mark.parametrize("sigma", [None, 1])
def test_envelopes_and_false_alarms_in_clean_data(sigma):
    value = np.random.default_rng(3).normal(size=(3000, 100))
    search = cb.consensus(value, sigma=sigma).forward_search()
    late = (search.size >= 70) & (search.size < 100)
    low, middle, high = (
        envelope[0, late] / np.quantile(search.min_deletion_residual[:, late], probability, axis=0)
        for probability, envelope in search.envelopes.items()
    )
    # The approximation treats σ as independent of the residual, which widens the band when σ is estimated.
    widening = 0 if sigma else 0.04
    assert_allclose(middle, 1, atol=0.03)
    assert_allclose(low, 1 - widening, atol=0.05)
    assert_allclose(high, 1 + widening, atol=0.05)
    assert 0.001 < np.mean(search.signal > 0) < 0.02


def test_results_within_their_quoted_errors_are_not_outliers():
    value = [100.0] * 8 + [101.0]
    assert cb.consensus(value, [5] * 9).forward_search().signal == 0
    assert cb.consensus(value, [0.1] * 9).forward_search().outliers.tolist() == [8]


@pytest.mark.parametrize("value", [[5.0], [5.0, 6.0], [5.0] * 30])
def test_tiny_and_identical_data(value):
    search = cb.consensus(value, np.ones(len(value))).forward_search()
    assert search.estimate[-1] == pytest.approx(np.mean(value))
    assert len(search.outliers) == 0
    assert "no signal" in repr(search)


def test_rounding_in_a_perfect_fit_is_no_signal():
    x = np.random.default_rng(0).normal(size=80)
    y = 0.1 + 0.3 * x
    assert cb.predict(y, np.vander(x, 2)).forward_search().signal == 0
    y[7] += 1e-6
    assert cb.predict(y, np.vander(x, 2)).forward_search().outliers.tolist() == [7]


def test_a_typed_4e9_spoils_no_earlier_step():
    value = clustered()[12:]
    plain, spoilt = cb.consensus(value).forward_search(), cb.consensus([*value, 4e9]).forward_search()
    assert spoilt.outliers.tolist() == [48]
    assert spoilt.estimate[-2] == pytest.approx(plain.estimate[-1], abs=1e-13)
    assert spoilt.sigma[-2] == pytest.approx(plain.sigma[-1], rel=1e-13)


def test_row_order_shift_and_scale_do_not_matter():
    rng = np.random.default_rng(4)
    year = rng.uniform(1990, 2020, 60)
    design, y, shuffle = np.vander(year, 3), clustered(), rng.permutation(60)
    search = cb.predict(y, design).forward_search()
    moved = cb.predict(1e-12 * (y[shuffle] + 1e3), design[shuffle]).forward_search()
    assert_array_equal(shuffle[moved.order], search.order)
    assert_allclose(moved.min_deletion_residual[5:], search.min_deletion_residual[5:], rtol=1e-6)


def test_a_batch_equals_its_members_for_any_workers():
    value = np.array([clustered(seed) for seed in range(5)])
    value[1, 20:30], value[2, :12], value[3, 5] = nan, nan, np.inf
    group = np.arange(60) % 2
    with pytest.warns(cb.FitWarning):
        batch, threaded = [
            cb.consensus(value, group=group, workers=count).forward_search() for count in (1, 2)
        ]
    assert_array_equal(batch.min_deletion_residual, threaded.min_deletion_residual)
    for member in (0, 1, 2, 4):
        one = cb.consensus(value[member], group=group).forward_search()
        assert_array_equal(
            batch.order[member], np.pad(one.order, (0, 60 - len(one.order)), constant_values=-1)
        )
        assert_array_equal(batch.estimate[member, : len(one.size)], one.estimate)
        assert_array_equal(batch.envelopes[0.99][member, : len(one.size)], one.envelopes[0.99])
        assert np.flatnonzero(batch.outliers[member]).tolist() == sorted(one.outliers)
    assert np.isnan(batch.estimate[3]).all()
    assert (batch.order[3] == -1).all()
    assert len(batch.to_pandas()) == 5 * 59
    assert "3 of 5 searches" in repr(batch)


def test_padding_in_a_batch_has_no_label():
    value = np.array([[1.0, 2, 3, 4, 5], [1, 2, 3, 4, nan]])
    search = cb.consensus(value, labels=list("abcde")).forward_search()
    assert search.order[1, -1] == -1
    assert sorted(search.labels[1, :-1]) == list("abcd")
    assert search.labels[1, -1] is None


def test_bounded_results_are_refused_with_a_remedy_that_works():
    fit = cb.consensus(
        [1, 2, nan, 3, nan],
        lower=[nan, nan, 2, nan, 0],
    )
    with pytest.raises(ValueError, match=r"fit\.without\(fit\.data\.bounded\)"):
        fit.forward_search()
    assert sorted(fit.without(fit.data.bounded).forward_search().order) == [0, 1, 3]


def test_a_deleted_group_drops_out():
    fit = cb.consensus([1, 2, 4, 9, 10], [1] * 5, group=list("aaabb")).without([3, 4])
    search = fit.forward_search()
    assert search.size.tolist() == [1, 2, 3]
    assert (search.estimate[-1], search.sigma[-1]) == pytest.approx((fit.estimate, fit.sigma))


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"error": [1, 1, 1], "dispersion": "additive"}, "additive"),
        ({"prior": cb.Prior(0, 1)}, "prior"),
        ({"covariance": np.eye(3)}, "covariance"),
    ],
)
def test_undefined_combinations_are_refused_by_name(options, name):
    with pytest.raises(ValueError, match=f"not defined.*{name}"):
        cb.consensus([1, 2, 4], **options).forward_search()


def test_other_refusals():
    with pytest.raises(ValueError, match="limit is 50,000"):
        cb.consensus(np.arange(50_001)).forward_search()
    with pytest.raises(ValueError, match="no estimate"):
        cb.consensus([1, 2]).without([0, 1]).forward_search()
    with pytest.raises(ValueError, match="between 0 and 1"):
        cb.consensus([1, 2, 4]).forward_search().envelope(99)


def test_a_long_search_can_be_interrupted(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    run = forward.run
    monkeypatch.setattr(forward, "run", lambda *arguments: run(*arguments[:-1], interrupt))
    with pytest.raises(KeyboardInterrupt):
        cb.consensus(clustered(count=20_000)).forward_search()


def test_prints_labels_as_text_and_pickles():
    labels = [f"<b>\x1b{i}" for i in range(60)]
    search = pickle.loads(pickle.dumps(cb.consensus(clustered(), labels=labels).forward_search()))
    assert search.labels.tolist() == [labels[i] for i in search.order]
    assert "\x1b" not in repr(search)
    assert "<b>" not in search._repr_html_()
    assert max(map(len, repr(search).splitlines())) <= 80
