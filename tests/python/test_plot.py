import numpy as np
import pytest
from matplotlib.figure import Figure

import sparsecode as sc


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize(
    ("size", "shape", "drawn"), [(16, None, (9, 14)), (12, None, (5, 8, 3)), (6, (2, 3), (5, 11))]
)
def test_atoms_stand_in_a_grid(size, shape, drawn, ax):
    assert sc.plot.atoms(-np.eye(5, size), shape, ax=ax) is ax
    picture = ax.images[0].get_array()
    assert picture.shape == drawn
    assert np.sum(picture == 0) == 5


def test_history_and_path_draw_their_values(ax):
    np.testing.assert_array_equal(
        sc.plot.history([3, 2, 1.5], ax=ax).lines[0].get_xydata(), [[1, 3], [2, 2], [3, 1.5]]
    )
    ax.clear()
    (line,) = sc.plot.path([2, 1, 0], [[0, 1, 4], [0, 0, 0]], ["a", "b"], ax=ax).lines
    np.testing.assert_allclose(np.interp([0.5, 1.5], *line.get_data()), [2.5, 0.5])


def test_confusion_shows_shares_of_the_true_class(ax):
    sc.plot.confusion([*"aaaab"], [*"aaabc"], ax=ax)
    np.testing.assert_array_equal(ax.images[0].get_array(), [[75, 25, 0], [0, 0, 100], [0, 0, 0]])


def test_a_graph_has_one_line_for_each_link(ax):
    sc.plot.graph([[0, 1, 0], [1, 0, 2], [0, 2, 0]], [[0, 0], [1, 0], [1, 1]], ax=ax)
    np.testing.assert_array_equal(
        ax.collections[0].get_segments(), [[[0, 0], [1, 0]], [[1, 0], [1, 1]]]
    )


def test_validation_draws_the_scores_and_marks_the_choice(ax):
    X = np.random.default_rng(0).standard_normal((50, 6))
    y = X[:, 0] + X[:, 1] + np.sin(np.arange(50))
    for model, candidates, choice, label in (
        (sc.regression.SparseRegressor("bic").fit(X, y), "alphas_", "alpha_", "BIC"),
        (sc.regression.SparseClassifier().fit(X, y > 0), "alphas_", "alpha_", "log loss"),
        (sc.regression.SubsetRegressor("cv").fit(X, y), "sizes_", "n_nonzero_", "squared error"),
    ):
        ax.clear()
        curve, mark = sc.plot.validation(model, ax=ax).lines
        np.testing.assert_array_equal(curve.get_data(), [vars(model)[candidates], model.criterion_])
        assert mark.get_xdata()[0] == vars(model)[choice]
        assert ax.get_ylabel().endswith(label)
        if candidates == "alphas_":
            assert ax.get_xlim() == (model.alphas_.max(), model.alphas_.min())
    with pytest.raises(ValueError, match="n_nonzero that it chose"):
        sc.plot.validation(model.set_params(n_nonzero=2).fit(X, y))


@pytest.mark.parametrize(
    ("D", "shape", "n_channels"),
    [(np.eye(3, 7), None, 1), (np.eye(3, 16), (16,), 1), (np.eye(6, 7).reshape(3, 2, 7), None, 2)],
)
def test_waveforms_are_lines(D, shape, n_channels, ax):
    assert len(sc.plot.atoms(D, shape, ax=ax).collections) == n_channels
    lines = ax.collections[0].get_segments()
    assert [line[:, 1].argmax() for line in lines] == [0, n_channels, 2 * n_channels]


def test_convolutional_filters_are_patches(ax):
    assert sc.plot.atoms(np.ones((4, 3, 2, 5)), ax=ax).images[0].get_array().shape == (5, 11, 3)


@pytest.mark.parametrize(("size", "mark"), [((20,), [13, 1]), ((8, 6), [1, 4])])
def test_an_activation_is_marked_at_its_atoms_middle(size, mark, ax):
    D, maps = np.ones((2, 1, *[3] * len(size))), np.zeros((2, np.prod(np.subtract(size, 2))))
    maps[1, 12] = 1
    sc.plot.activations(np.ones((1, *size)), maps.reshape(1, -1), D, ax=ax)
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), [mark])
    with pytest.raises(ValueError, match="its one row of codes"):
        sc.plot.activations(np.ones((1, *size)), maps[:, 1:], D)


def test_event_and_code_are_marked_at_peak(ax):
    D, code = np.array([[[0, 0, 0, 0, -3, 1.0]]]), np.eye(1, 15, 7)
    events = np.array(
        [(0, 0, 11, 1.0)], [(name, int) for name in ("recording", "atom", "peak", "amplitude")]
    )
    for marks in (code, events):
        sc.plot.activations(np.ones((1, 20)), marks, D, ax=ax)
        np.testing.assert_array_equal(ax.collections[-1].get_offsets(), [[11, 0]])
