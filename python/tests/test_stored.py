"""Pickles in their first format give what they gave when they were made."""

import math
import pickle
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

X, Y = np.array([1.5, -2, 0.5]), np.array([1, 0.25, -3])
WAVE = [1.1158730158201995, -1.1534496155137466, 0.4845369153497478]


def loaded(name):
    """It is pickled again too, in today's format."""
    first = pickle.loads((Path(__file__).parents[2] / f"tests/data/stored/{name}.pickle").read_bytes())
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
