"""SRC(min_concentration="auto") accepts 95% of new samples of the training classes."""

import numpy as np
import pytest

import sparsecode as sc


def generate_subspace_samples(n_per_class, seed):
    """Return samples of 5 classes, of which the last is unknown to the classifier, and labels."""
    bases = np.random.default_rng(0).standard_normal((5, 4, 60))
    rng = np.random.default_rng(seed)
    samples = (rng.standard_normal((5, n_per_class, 4)) @ bases).reshape(-1, 60)
    return samples + rng.normal(0, 0.5, samples.shape), np.arange(5).repeat(n_per_class)


X, Y = (values[:160] for values in generate_subspace_samples(40, 1))
X_TEST, Y_TEST = generate_subspace_samples(100, 2)


@pytest.mark.parametrize("options", [{}, {"occlusion": True}, {"coder": sc.Lasso(0.05)}], ids=str)
def test_auto_threshold_accepts_known_classes_and_rejects_an_unknown_one(options):
    predicted = sc.SRC(min_concentration="auto", **options).fit(X, Y).predict(X_TEST)
    assert 0.9 < np.mean(predicted[Y_TEST < 4] != -1) < 0.99
    assert np.mean(predicted[Y_TEST == 4] == -1) > 0.8


def test_auto_threshold_is_the_quantile_of_refits_without_each_sample():
    samples, labels, coder = X[::4], Y[::4], sc.Lasso(0.05)
    concentrations = [
        sc.SRC(coder).fit(np.delete(samples, i, 0), np.delete(labels, i)).concentration([sample])
        for i, sample in enumerate(samples)
    ]
    expected = np.quantile(concentrations, 0.05, method="lower")
    for copies in (1, 3):
        model = sc.SRC(coder, min_concentration="auto")
        model.fit(samples.repeat(copies, axis=0), labels.repeat(copies))
        assert model.min_concentration_ == pytest.approx(expected)


def test_auto_threshold_follows_parameters_set_after_the_fit(tmp_path):
    expected = sc.SRC(sc.Lasso(0.1), min_concentration="auto").fit(X, Y)
    sc.save(expected, tmp_path / "model")
    for model in (
        sc.load(tmp_path / "model"),
        sc.SRC(sc.Lasso(0.1)).fit(X, Y).set_params(min_concentration="auto"),
        sc.SRC(sc.Lasso(0.01), min_concentration="auto").fit(X, Y).set_params(coder__alpha=0.1),
    ):
        np.testing.assert_array_equal(model.predict(X_TEST), expected.predict(X_TEST))


@pytest.mark.parametrize(
    ("threshold", "message"), [("auto", "at least 2 distinct samples"), ("high", "one of 'auto'")]
)
def test_threshold_that_cannot_be_set_is_named(threshold, message):
    with pytest.raises(ValueError, match=message):
        sc.SRC(min_concentration=threshold).fit(X[::40], Y[::40])
