"""Where a translation could easily differ from SymPy's own function."""

import copy
import itertools
import math
import random

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal
from sympy.codegen.matrix_nodes import MatrixSolve
from sympy.matrices.expressions.matexpr import MatrixElement

import exprbench as eb

x, y, k = sp.symbols("x y k")
P, Q = sp.MatrixSymbol("P", 2, 2), sp.MatrixSymbol("Q", 2, 2)
MARKOV = np.array([[0.9, 0.1], [0.5, 0.5]])


def both(args, expr, *values):
    return eb.lambdify(args, expr)(*values), sp.lambdify(args, expr)(*values)


@pytest.mark.parametrize("coefficient", [3, 7, 10, -15, 16, 1000])
def test_a_coefficient_rounds_where_sympys_does(coefficient):
    whole = np.arange(1.0, 200)
    assert_array_equal(*both([x, y], sp.floor(coefficient * x / y), whole[:, None], whole))
    assert_array_equal(*both([x, y], sp.floor(coefficient * x * y), whole[:, None] / 10, whole))


def random_arithmetic(rng, symbols, depth):
    if depth == 0:
        return rng.choice([*symbols, *symbols[2:], sp.I, sp.Integer(2), sp.Rational(-1, 3)])
    a, b = (random_arithmetic(rng, symbols, rng.randrange(depth)) for _ in range(2))
    return rng.choice([a + b, a - b, a * b, -a * b, a / b, a ** rng.choice([2, 3, 4, -2])])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("function", [sp.sqrt, sp.log, sp.asin, sp.atan])
def test_a_zero_picks_the_branch_that_it_does_in_sympys_function(function):
    on_axes = [complex(*pair) for size in (-4, 1.5) for zero in (0.0, -0.0) for pair in ((size, zero), (zero, size))]
    grid = itertools.product([-3.0, 2.5], [-0.7, 1.9], on_axes, np.sqrt(1.7) * np.array(on_axes))
    points, symbols, rng = list(map(np.array, zip(*grid, strict=True))), sp.symbols("x y z w"), random.Random(1)
    arguments = [random_arithmetic(rng, symbols, 3) for _ in range(60)]
    for argument in [-x * symbols[2], -(x**2) * symbols[2], *arguments]:
        if argument.free_symbols & {*symbols[2:]} and not argument.has(sp.zoo, sp.nan):
            found, expected = both(symbols, function(argument), *points)
            is_finite = np.isfinite(expected)
            assert_allclose(found[is_finite], expected[is_finite], 1e-6, 1e-6, err_msg=str(argument))


def test_functions_that_sympy_prints_without_brackets_have_their_values():
    parts = [sp.harmonic(x), sp.harmonic(x, 2), sp.lowergamma(x / 4, x), sp.betainc_regularized(x, 2, x / 12, x / 7)]
    expr = [x * part + 1 / part for part in parts]
    expected = [float(one.subs(x, 6).evalf()) for one in expr]
    assert_allclose(eb.lambdify(x, expr[0], strict=True)(6.0), expected[0], 1e-14)
    with pytest.warns(eb.FallbackWarning):
        assert_allclose(eb.lambdify(x, expr)(6.0), expected, 1e-13)


def test_an_imaginary_part_has_its_sign():
    assert_allclose(eb.lambdify(x, sp.im(sp.sqrt(-x)))(np.array([16.0, -25])), [4, 0])


def test_a_vector_that_is_not_read_is_no_axis_of_samples():
    for vector in (sp.IndexedBase("p"), sp.DeferredVector("p"), sp.MatrixSymbol("p", 3, 1)):
        assert eb.lambdify(vector, sp.eye(2))(np.ones((3, 1))).tolist() == [[1, 0], [0, 1]]
    assert_array_equal(*both([P, Q], P + P.T, MARKOV, MARKOV), strict=True)


def test_long_products_of_matrices():
    power = np.linalg.matrix_power(MARKOV, 30)
    assert_allclose(eb.lambdify(P, [sp.Trace(P**30), MatrixElement(P**30, 0, 1)])(MARKOV), [power.trace(), power[0, 1]])
    for expr in (P**20, P**1001, 3 * (P * Q.T + Q) ** 9 * x, P**0 + Q[:, :] * P):
        assert_allclose(*both([P, Q, x], expr, MARKOV, MARKOV.T / 2, 2.0), 1e-12)
    chain, values = sp.symbols("A:12", cls=lambda name: sp.MatrixSymbol(name, 4, 4)), np.random.default_rng(0)
    assert_allclose(*both(chain, math.prod(chain), *values.random((12, 4, 4))), 1e-12)


@pytest.mark.parametrize(
    ("args", "expr", "values"),
    [
        (x, sp.im(sp.LambertW(x)), [np.array([-3.0])]),
        ([P, u := sp.MatrixSymbol("u", 2, 1)], MatrixSolve(P, u), [MARKOV, np.ones((2, 1))]),
        (x, sp.Sum(sp.Piecewise((sp.Mod(x, k), k > 0), (0, True)), (k, 0, 3)), [np.array([5.0, 7.5])]),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_what_cannot_be_translated_falls_back(args, expr, values):
    with pytest.warns(eb.FallbackWarning):
        assert_array_equal(*both(args, expr, *values))


def test_a_nested_argument_may_be_an_iterator():
    function = eb.lambdify([(x, (y, k))], x - y * k)
    assert function(iter([7, map(float, "23")])) == 1
    with pytest.raises(ValueError, match="expected 2 values"):
        function([1, iter(int, 1)])


def test_a_copy_keeps_attributes():
    for event in (eb.lambdify(x, x), eb.Kernel("x")):
        event.terminal = True
        assert copy.copy(event).terminal is copy.deepcopy(event).terminal is True
