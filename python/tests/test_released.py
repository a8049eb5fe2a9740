"""A program written against the package as e4eb56d has it. Never edit this file: if it fails, so do users' programs."""

import pickle

import numpy as np
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal

import exprbench as eb

X = np.array([0.0, 1.0, 2.0, 3.0])


def test_the_names():
    classes = "Comparison FallbackWarning Fit FitWarning Fits Kernel NumExpr Population"
    functions = "compare evaluate fit lambdify load re_evaluate set_num_threads validate"
    assert set(f"{classes} {functions}".split()) <= set(eb.__all__)


def test_sympys_and_numexprs_calls():
    a, x = sp.symbols("a x")
    assert_array_equal(eb.lambdify([a, x], a * x**2)(2, X), 2 * X**2)
    assert_array_equal(eb.evaluate("2*x + 1", {"x": X}), 2 * X + 1)
    assert_array_equal(eb.re_evaluate({"x": -X}), 1 - 2 * X)
    assert_array_equal(eb.NumExpr("x*x")(X), X * X)


def test_kernels_on_arrays():
    kernel, out = eb.Kernel("x*y"), np.empty((4, 2), "f4")
    column, row = X[:, None], np.array([1, 2], "u2")
    assert kernel(x=column, y=row, out=out) is out
    assert_array_equal(out, column * row)
    assert_array_equal(kernel.sum(column, row, axis=0), [6, 12])
    assert (kernel.mean(X, X), kernel.min(X, X), kernel.max(X, X)) == (3.5, 0, 9)


def test_saving(tmp_path):
    kernel = eb.Kernel("3*x")
    kernel.save(tmp_path / "k.bin")
    for copy in eb.load(tmp_path / "k.bin"), pickle.loads(pickle.dumps(kernel)):
        assert_array_equal(copy(X), 3 * X)


def test_a_fit():
    data = {"x": X, "y": [1.1, 2.9, 4.9, 7.1]}
    fit = eb.fit("a*x + b + c", data, "y", start={"a": 1}, fixed={"c": 0}, bounds={"b": (-5, 5)})
    assert fit.converged and fit.dof == 2
    assert_allclose([fit.parameters["a"], fit.errors["a"], fit.chi2], [2, 0.004**0.5, 0.04], 1e-6)
    assert_allclose(fit.kernel(x=10.0), 21, 1e-6)


def test_many_fits():
    fits = eb.fit("a*x", {"x": X}, np.outer([2, 3], X), axis=1)
    assert isinstance(fits, eb.Fits) and fits.converged.all()
    assert_allclose(fits.parameters["a"], [2, 3], 1e-7)


def test_a_population():
    population, data = eb.Population(["x", "1.5*x"]), {"x": X}
    assert_allclose(population.score(data, 2 * X), [3.5, 0.875])
    assert population.fit(data, 2 * X)[1] < 1e-9
