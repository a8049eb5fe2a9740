"""Pickles of earlier releases give what they gave when they were made."""

import math
import pickle
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

STORED = Path(__file__).parents[2] / "tests/data/stored"
X, Y = np.array([1.5, -2, 0.5]), np.array([1, 0.25, -3])
WAVE = [1.1158730158201995, -1.1534496155137466, 0.4845369153497478]


def loaded(name):
    """It is pickled again too, in today's format."""
    first = pickle.loads((STORED / f"{name}.pickle").read_bytes())
    return first, pickle.loads(pickle.dumps(first))


def test_a_lambdified_function():
    for function in loaded("lambdified"):
        found = function(X, (Y, [0, 2]))
        assert_allclose(found["a"][0], WAVE, 1e-14)
        assert found["a"][1].tolist() == [True, False, False]
        assert found["b"].tolist() == [[[22.5, -120, -2.5], [0, 0, 0]]]


def test_a_kernel():
    for kernel in loaded("kernel"):
        wave, slope, both, _ = kernel(X, Y)
        assert_allclose([wave * Y, 2 * slope * Y], [WAVE, WAVE], 1e-14)
        assert both.tolist() == [False, False, True]


def test_a_population():
    for population in loaded("population"):
        expected = [3.797066263477587, 9.6875, 5.520833333333333, 5.6875, math.inf, 12.6875]
        assert_allclose(population.score({"x": X}, Y), expected, 1e-14)


def test_a_fit():
    for fit in loaded("fit"):
        assert fit.parameters == {"a": 2.999617186012401, "b": 1.0000531052667145} and fit.converged
        assert (fit.errors["a"], fit.mse) == (0.004968681120383166, 4.8676293490268803e-05)
        assert_allclose(fit.kernel(X), [2.535340185682488, 1.6716397341684717, 3.8151032676200014], 1e-14)


# The texts of the pickles in `second` are in its `formulas.txt`. Most are now refused.
Q = np.array([9, 0, 6], "u2")


def test_a_kernel_whose_texts_are_now_refused():
    expected = np.genfromtxt(STORED / "second/kernel.csv", delimiter=",", names=True)
    for kernel in loaded("second/kernel"):
        assert kernel.outputs == list(expected.dtype.names)
        for name, found in zip(kernel.outputs, kernel(x=X, q=Q, Pi=[2, 3, 4], M_PI=1), strict=True):
            assert_allclose(found, expected[name], 1e-14, err_msg=name)


def test_a_population_keeps_its_values_and_its_errors():
    values = np.genfromtxt(STORED / "second/kernel.csv", delimiter=",", skip_header=1).T[:-1]
    # The last four are `q & (q + 1)`, and three texts that could not be read then either.
    expected = [*np.mean((np.vstack([values, Q & (Q + 1)]) - Y) ** 2, axis=1), math.inf, math.inf, math.inf]
    for population in loaded("second/population"):
        assert_allclose(population.score({"x": X, "q": Q.astype(float)}, Y), expected, 1e-14)


def test_a_fit_whose_text_is_now_refused():
    for fit in loaded("second/fit"):
        assert fit.parameters == {"M_PI": 2, "a": 4.999903030485383, "k": 0.6888828617204339} and fit.converged
        assert_allclose(fit.kernel(X), [2.7790761732138667, 22.829767975530064, 4.543011555866089], 1e-14)
        assert fit.residuals[1] == -1.0634868009036236e-02 and "M_PI = 2" in repr(fit)


def test_many_fits():
    for fits in loaded("second/fits"):
        assert fits.parameters["a"].tolist() == [4.999903013595712, 3.997764083949326]
        assert fits.errors["k"].tolist() == [0.006902652597345647, 0.0048944339145524885]
        assert fits.derived["half"][0].tolist() == [1.0061902091163661, 2.393235495196063]
        assert fits.converged.all() and fits.dof.tolist() == [4, 4] and "2 converged" in repr(fits)


def test_compiled_numexpr_texts():
    q = Q.astype("i4")
    for compiled in loaded("second/numexpr"):
        assert_array_equal(compiled(q, X), np.where(X < -1, (~q) ^ 0xFF, q * 3 // 4), strict=True)
    for compiled in loaded("second/numexpr-sum"):
        assert compiled(X, Y) == X @ Y


def test_a_lambdified_function_with_conditions():
    for function in loaded("second/lambdified"):
        assert [one.tolist() for one in function(X, Y)] == [[-0.5, 0, 4.5], [1, 0.25, 0.5]]
