"""The plots, judged by the data that their artists hold."""

import io
import itertools
import subprocess
import sys
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal

import condbias as cb
from condbias import logarithmic, plot, radiocarbon

EXAMPLES = Path(__file__).parents[1] / "examples"
NAN = np.nan


def new_axes():
    return Figure(figsize=(8, 4.5), dpi=50).subplots()


@pytest.fixture
def ax():
    return new_axes()


@pytest.fixture(scope="module")
def table():
    return cb.read_table(EXAMPLES / "simulated_bone.csv", group="technique")


@pytest.fixture(scope="module")
def fit(table):
    return cb.consensus(table.value, table.error, lower=table.lower, group=table.group, labels=table.labels)


def artists(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def xy(ax, gid):
    points = np.vstack([np.empty((0, 2)), *(line.get_xydata() for line in artists(ax, gid))])
    return points[np.argsort(points[:, 0], kind="stable")].T


def bars(ax):
    segments = np.concatenate([lines.get_segments() for lines in artists(ax, "errors")])
    return segments[np.argsort(segments[:, 0, 0])]


def band(ax):
    (patch,) = artists(ax, "interval")
    heights = patch.get_patch_transform().transform(patch.get_path().vertices)[:, 1]
    return heights.min(), heights.max()


def texts(items):
    return [text.get_text() for text in items]


def key(ax):
    return texts(ax.get_legend().get_texts())


def render(ax):
    page = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(page, format="svg")
    return page.getvalue()


def every_plot(fit):
    return [
        (plot.results, fit),
        (plot.influence, fit),
        (plot.residuals, fit),
        (plot.deletion_path, fit.deletion_path(1)),
        (plot.subset, fit.most_influential(1)),
        (plot.forward_search, fit.forward_search()),
        (plot.scores, fit.scores()),
    ]


def test_results_hold_values_errors_bounds_and_consensus(fit, table, ax):
    assert plot.results(fit, ax) is ax
    exact, bounded = np.flatnonzero(fit.data.exact), np.flatnonzero(fit.data.bounded)
    value, error = table.value[exact], table.error[exact]
    assert_array_equal(xy(ax, "exact"), [exact, value])
    assert_allclose(bars(ax)[:, :, 1].T, [value - error, value + error])
    assert_array_equal(xy(ax, "lower"), [bounded, table.lower[bounded]])
    assert_array_equal(xy(ax, "predicted"), [bounded, fit.completed[bounded]])
    assert_array_equal(xy(ax, "consensus")[1], fit.estimate)
    assert_allclose(band(ax), fit.conf_int())
    assert texts(ax.get_xticklabels()) == list(table.labels)
    groups = artists(ax, "exact")
    assert len({line.get_color() for line in groups}) == len({line.get_marker() for line in groups}) == 3
    assert key(ax)[:3] == ["AMS", "GPC", "LSC"]


def test_arrows_point_into_the_bound_and_deleted_results_are_crossed(ax):
    fit = cb.consensus(
        [10, 12, 11, NAN, NAN, NAN],
        np.full(6, 2),
        lower=[NAN, NAN, NAN, 9, NAN, 8],
        upper=[NAN, NAN, NAN, NAN, 13, 14],
    )
    plot.results(fit.without(1), ax)
    assert_array_equal(xy(ax, "lower"), [[3, 5], [9, 8]])
    assert_array_equal(xy(ax, "upper"), [[4, 5], [13, 14]])
    assert artists(ax, "lower")[0].get_marker().vertices[:, 1].min() == 0
    assert artists(ax, "upper")[0].get_marker().vertices[:, 1].max() == 0
    assert_array_equal(xy(ax, "exact"), [[0, 2], [10, 11]])
    assert_array_equal(xy(ax, "deleted"), [[1], [12]])


@pytest.mark.parametrize("consensus", [cb.consensus, radiocarbon.consensus, logarithmic.consensus])
@pytest.mark.parametrize("error", [None, [1, 1, 1]])
def test_bars_are_drawn_only_for_quoted_errors(consensus, error, ax):
    plot.results(consensus([10, 14, 19], error), ax)
    assert bool(artists(ax, "errors")) == (error is not None)


def test_a_gross_outlier_is_pinned_and_does_not_flatten_the_rest(ax):
    plot.results(cb.consensus([10, 12, 11, 9, 4e9, 13, 10], np.full(7, 2), labels=list("ABCDEFG")), ax)
    low, high = ax.get_ylim()
    assert 0 < low < 7 < 15 < high < 25
    assert_array_equal(xy(ax, "off scale")[0], [4])
    assert texts(ax.texts) == ["E: 4e+09"]
    assert "consensus (off scale, at 5.71429e+08)" in key(ax)


def test_small_groups_share_a_style(ax):
    group = np.repeat(np.arange(10), np.arange(2, 12))
    plot.results(cb.consensus(np.sin(np.arange(len(group))), group=group), ax)
    assert key(ax)[:7] == [*"456789", "4 other groups"]
    assert_array_equal(xy(ax, "exact")[0], np.arange(len(group)))


def test_a_population_has_predictions_and_no_band(ax):
    fit = cb.predict([2, 4.5, 5.5, NAN], [[1], [2], [3], [4]])
    plot.results(fit, ax)
    assert_array_equal(xy(ax, "predicted"), [[3], fit.completed[3:]])
    assert not artists(ax, "consensus") + artists(ax, "errors") + artists(ax, "interval")


def test_a_logarithmic_fit_has_a_log_axis(ax):
    fit = logarithmic.consensus(
        [1, 10, 100, NAN], [2, 1, 10, 1], lower=[NAN] * 3 + [0], upper=[NAN] * 3 + [5]
    )
    plot.results(fit, ax)
    assert ax.get_yscale() == "log"
    assert_allclose(bars(ax)[0, :, 1], np.exp([-2, 2]))
    assert_allclose(band(ax), fit.conf_int())
    assert_array_equal(xy(ax, "upper"), [[3], [5]])
    assert not artists(ax, "lower")


def test_background_gives_a_minimum_age_and_influence_in_f14c(ax):
    fit = radiocarbon.consensus([56000, 59000, 60000], [9000, 12000, 15000])
    plot.results(fit, ax)
    assert_array_equal(xy(ax, "consensus")[1], fit.minimum_age)
    assert "minimum age of the consensus" in key(ax)
    ax = plot.influence(fit, new_axes(), calibration=fit.calibrate(99, rng=0))
    assert_allclose(xy(ax, "influence")[1], fit.f14c.influence().measure)
    assert "F14C" in ax.get_ylabel()


@pytest.mark.parametrize("by_lab", [False, True])
def test_influence_names_the_largest(fit, table, by_lab, ax):
    rows = fit.influence(table.lab if by_lab else None)
    plot.influence(rows if by_lab else fit, ax)
    assert_array_equal(xy(ax, "influence"), [np.arange(len(rows)), rows.measure])
    assert texts(ax.texts) == list(rows.labels[rows.ranking[:3]])
    assert [text.xy for text in ax.texts] == [(i, rows.measure[i]) for i in rows.ranking[:3]]


@pytest.mark.parametrize("consensus", [cb.consensus, radiocarbon.consensus, logarithmic.consensus])
def test_the_threshold_separates_the_flagged(consensus):
    fit = consensus([100, 102, 99, 101, 98, 100, 103, 150], np.full(8, 2))
    calibration = fit.calibrate(199, rng=0)
    for ax in (
        plot.influence(fit, new_axes(), calibration=calibration, level=0.1),
        plot.influence(calibration, new_axes(), level=0.1),
    ):
        assert_array_equal(xy(ax, "threshold")[1], calibration.threshold(0.1))
        assert_array_equal(xy(ax, "influence")[1], calibration.measure)
        assert_array_equal(xy(ax, "flagged")[0], [7])


def test_too_few_replicates_give_no_threshold(fit, ax):
    plot.influence(fit.calibrate(5, rng=0), ax)
    assert not artists(ax, "threshold")
    assert "too few replicates" in key(ax)[0]


def test_a_calibration_of_other_deletions_is_refused(fit, table, ax):
    calibration = fit.calibrate(19, rng=0)
    for other in (fit.influence(table.lab), fit.without(0)):
        with pytest.raises(ValueError, match="belongs to other deletions"):
            plot.influence(other, ax, calibration=calibration)


def test_residuals_are_sized_by_influence(fit, ax):
    plot.residuals(fit, ax)
    rows = fit.influence()
    order = rows.ranking[fit.data.exact[rows.ranking]]
    (dots,) = artists(ax, "residuals")
    assert_array_equal(dots.get_offsets().T, [rows.leverage[order], rows.studentized_residual[order]])
    assert np.corrcoef(dots.get_sizes(), rows.measure[order])[0, 1] == pytest.approx(1)
    assert "5 with no finite residual not shown" in key(ax)


def test_deletion_path_rings_the_largest_shift(fit, ax):
    path = fit.deletion_path(8)
    plot.deletion_path(path, ax)
    assert_array_equal(xy(ax, "estimate"), [np.arange(9), path.estimate])
    assert_array_equal(
        xy(ax, "largest shift").ravel(), [path.largest_shift, path.estimate[path.largest_shift]]
    )
    assert key(ax)[-1].startswith("largest shift")
    assert texts(ax.get_xticklabels()) == ["none", *path.labels]


def test_subset_sets_the_joint_shift_beside_the_single_ones(ax):
    plot.subset(cb.consensus([0, 0, 0, 10, 20], labels=list("ABCDE")).most_influential(2), ax)
    assert texts(ax.get_yticklabels()) == ["E", "D", "sum of single shifts", "all 2 together"]
    assert_allclose([bar.get_width() for bar in ax.patches], [-3.5, -1, -4.5, -6])


def test_forward_search_shows_a_masked_cluster(ax):
    value = np.random.default_rng(0).normal(size=50)
    value[:10] += 12
    search = cb.consensus(value, np.ones(50)).forward_search()
    plot.forward_search(search, ax)
    assert_array_equal(xy(ax, "residual"), [search.size, search.min_deletion_residual])
    assert_array_equal(xy(ax, "median")[1], search.envelopes[0.5])
    outline = artists(ax, "envelope")[0].get_paths()[0].vertices
    assert_allclose(
        np.unique(outline[outline[:, 0] == 30, 1]), [search.envelopes[p][29] for p in (0.01, 0.99)]
    )
    assert_array_equal(xy(ax, "outliers")[0], np.arange(40, 50))
    assert texts(ax.texts) == [str(position) for position in search.outliers[:5]]


def test_scores_mark_outliers_and_unlikely_bounds(ax):
    fit = cb.consensus([10, 11, 9, 10, NAN, NAN, 10], np.ones(7), lower=[NAN] * 4 + [5, 20, NAN])
    plot.scores(fit.scores(), ax)
    assert_array_equal(xy(ax, "zeta")[1], fit.scores().zeta[fit.data.exact])
    assert_array_equal(xy(ax, "absent")[0], [4, 5])
    assert_array_equal(xy(ax, "unlikely")[0], [5])
    ax = plot.scores(cb.consensus([*[10] * 20, 1e6], np.ones(21)).scores(), new_axes())
    assert_array_equal(xy(ax, "flagged")[0], [20])
    assert ax.get_yscale() == "symlog"


def test_comparison_has_a_row_for_each_estimator(table, ax):
    rows = cb.compare(table.value, table.error, lower=table.lower)
    plot.comparison(rows, ax)
    assert_array_equal(artists(ax, "estimate")[0].get_xdata(), rows.estimate)
    ends = np.array(artists(ax, "errors")[0].get_segments())[:, :, 0]
    assert_allclose(ends.T, [rows.estimate - rows.std_error, rows.estimate + rows.std_error])
    assert texts(ax.get_yticklabels())[4] == "median (n = 52)"


def test_batches_and_wrong_objects_are_refused(ax):
    values = np.random.default_rng(0).normal(size=(3, 8))
    batch = cb.consensus(values)
    extra = [(plot.comparison, cb.compare(values)), (plot.influence, batch.influence())]
    for draw, result in every_plot(batch) + extra:
        with pytest.raises(ValueError, match="batch of 3"):
            draw(result, ax)
        with pytest.raises(TypeError, match="not an object of type list"):
            draw([1, 2], ax)
    with pytest.raises(TypeError, match="result of deletion_path"):
        plot.deletion_path(cb.consensus(values[0]), ax)
    assert not ax.has_data()


def test_labels_stay_text():
    labels = [r"$\nope{$", "a\x1b[2J\n", "東", "x" * 10_000 + "end", "_b", r"\$c$"]
    fit = cb.consensus([90, 12, 11, 9, 10, 11], np.full(6, 2), labels=labels)
    for draw, result in every_plot(fit):
        render(draw(result, new_axes()))
    grouped = cb.consensus(np.arange(12), np.full(12, 2), labels=labels * 2, group=labels * 2)
    page = render(plot.results(grouped, new_axes()))
    for shown in [r"$\nope{$", r"a\x1b[2J\n", r"\u6771", "xxxxxxxxx...xxxend", "_b", r"\$c$"]:
        assert page.count(f">{shown}</text>") == 3
    with mpl.rc_context({"text.usetex": True}):
        ax = plot.results(grouped, new_axes())
        assert not any(text.get_usetex() for text in [*ax.get_xticklabels(), *ax.get_legend().get_texts()])


def test_names_of_neighbours_do_not_overlap(ax):
    value = np.random.default_rng(0).normal(size=500)
    value[200:205] = 30
    plot.scores(cb.consensus(value, np.ones(500), labels=[f"sample {i}" for i in range(500)]).scores(), ax)
    ax.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert len(boxes) == 5
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


@pytest.mark.parametrize("value", [[5, 5, 5], [100, 101], [1e-12, 3e-12, 2e-12], [1e15, 1e15 + 2, 1e15 + 4]])
def test_degenerate_data_give_finite_axes_with_titles(value):
    for draw, result in every_plot(cb.consensus(value, np.full(len(value), np.ptp(value) or 1))):
        ax = draw(result, new_axes())
        ax.figure.draw_without_rendering()
        assert np.isfinite(ax.viewLim.extents).all()
        assert ax.get_xlabel()
        assert ax.get_ylabel()


def test_many_results_take_few_artists():
    rng = np.random.default_rng(0)
    fit = cb.consensus(rng.normal(size=100_000), rng.uniform(1, 2, 100_000))
    for draw, result, gid, count in [
        (plot.results, fit, "exact", 100_000),
        (plot.influence, fit, "influence", 100_000),
        (plot.residuals, fit, "dots", 98_000),
        (plot.scores, fit.scores(), "zeta", 100_000),
    ]:
        ax = draw(result, new_axes())
        assert xy(ax, gid).shape == (2, count)
        assert len(ax.get_children()) < 30
        assert len(render(ax)) < 500_000


def run(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)


def test_pyplot_is_loaded_only_without_axes():
    done = run(
        "import sys, condbias as cb, matplotlib.figure as f\n"
        "fit = cb.consensus([1, 2, 4])\n"
        "cb.plot.influence(fit, f.Figure().subplots()).figure.draw_without_rendering()\n"
        "print('matplotlib.pyplot' in sys.modules)\n"
        "sys.modules['matplotlib'].use('agg')\n"
        "print(cb.plot.results(fit).figure.number)"
    )
    assert done.stdout.split() == ["False", "1"], done.stderr


def test_missing_matplotlib_names_the_extra():
    done = run("import sys, condbias as cb; sys.modules['matplotlib'] = None; cb.plot")
    assert "pip install 'condbias[plot]'" in done.stderr
