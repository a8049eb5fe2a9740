"""The special functions' names and conventions, beside SciPy's and SymPy's own."""

import mpmath as mp
import numpy as np
import pytest
import scipy.special
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal

import exprbench as eb

EDGES = np.array([0.0, -0.0, 0.3, 0.5, 1, -1, 2, -2, -2.5, 7.5, -7.25, 30, -30.5, 200, np.nan])
UNARY = "gamma gammaln digamma erfinv erfcinv ndtri erfcx log_ndtr j0 j1 i0 i1 i0e i1e ellipk ellipe exp1 expi wofz"
x, y = sp.symbols("x y")


@pytest.mark.parametrize("name", UNARY.split())
def test_one_argument_as_in_scipy(name):
    assert_allclose(eb.Kernel(f"scipy.special.{name}(x)")(EDGES), getattr(scipy.special, name)(EDGES), 1e-12, 1e-15)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("text", "limits"),
    [
        ("gamma(x)", [np.nan, np.inf]),
        ("gammaln(x)", [np.inf, np.inf]),
        ("digamma(x)", [np.nan, np.inf]),
        ("erfcx(x)", [np.inf, 0]),
        ("log_ndtr(x)", [-np.inf, 0]),
        ("j0(x) + j1(x) + i0e(x) + i1e(x) + voigt_profile(x, 1, 1)", [0, 0]),
        ("besseli(1, x)", [-np.inf, np.inf]),
    ],
)
def test_infinities_give_the_limits(text, limits, dtype):
    assert_array_equal(eb.Kernel(text)(np.array([-np.inf, np.inf], dtype)), limits)


@pytest.mark.parametrize(
    "text",
    """
    gammainc(a,x) gammaincc(a,x) betainc(a,2.5,x) betaln(a+0.25,abs(x)/4) expn(n,x) spherical_jn(n,x) spherical_yn(n,x)
    spherical_in(n,x) spherical_kn(n,abs(x)) voigt_profile(x,a,n) voigt_profile(x,n,a) wofz(x+1j*a) wofz(x-1j*a)
    """.split(),
)
def test_several_arguments_as_in_scipy(text):
    variables = {"n": np.arange(4)[:, None, None], "a": np.array([0, 0.5, 3.0])[:, None], "x": EDGES}
    expected = eval(text, vars(scipy.special).copy(), variables)
    found = eb.Kernel(text, variables=list(variables))(**variables)
    assert_allclose(found, np.broadcast_to(expected, found.shape), 1e-12, 1e-300)


@pytest.mark.parametrize(
    "expr",
    [
        *(kind(x) for kind in (sp.airyai, sp.airybi, sp.airyaiprime, sp.airybiprime, sp.Ei, sp.E1)),
        *(kind(x) for kind in (sp.elliptic_k, sp.elliptic_e)),
        *(kind(2, x) for kind in (sp.jn, sp.yn, sp.expint)),
        *(kind(y, x) for kind in (sp.lowergamma, sp.uppergamma)),
        sp.betainc(y, 2, x / 2, x),
        sp.betainc_regularized(y, 2, x / 2, x),
    ],
    ids=str,
)
def test_sympys_names_keep_their_conventions(expr):
    expected = float(expr.subs({x: 0.4, y: 1.7}).evalf())
    assert eb.lambdify([x, y], expr, strict=True)(0.4, 1.7) == pytest.approx(expected, 1e-13)
    text = str(expr).replace("jn", "sympy.jn").replace("yn", "sympy.yn")
    assert eb.Kernel(text, variables=["x", "y"])(0.4, 1.7) == pytest.approx(expected, 1e-13)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_numpys_tests_and_repairs(dtype):
    a = np.array([np.nan, np.inf, -np.inf, 1, 1.000_001, 1.001, 0], dtype)
    assert_array_equal(eb.Kernel("np.nan_to_num(a)")(a), np.nan_to_num(a), strict=True)
    assert_array_equal(eb.Kernel("np.isclose(a, b)")(a, a[:, None]), np.isclose(a, a[:, None]), strict=True)


def test_a_voigt_line_fits():
    f = np.linspace(-30, 30, 301)
    line = 5 * scipy.special.voigt_profile(f - 1, 0.8, 1.3)
    fit = eb.fit("a*voigt_profile(f - c, s, g)", {"f": f}, line, {"a": 1, "c": 0, "s": 1, "g": 1})
    assert fit.parameters == pytest.approx({"a": 5, "c": 1, "s": 0.8, "g": 1.3}, 1e-9)


def _voigt(width):
    return mp.quad(lambda t: mp.npdf(t) * 0.5 / mp.pi / ((1 - width * t) ** 2 + 0.25), mp.linspace(-14, 14, 15))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-2), (np.float64, 1e-6)])
@pytest.mark.parametrize(
    ("text", "truth", "points"),
    [
        ("voigt_profile(1, x, 0.5)", _voigt, [1e-9, 1e-4, 5e-3, 0.03]),
        ("i0e(x)", lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), [30, 33, -121, 1e5, 1e8]),
        ("i1e(x)", lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), [30, 33, -121, 1e5, 1e8]),
        ("binomial(x, 2)", lambda x: mp.binomial(x, 2), [3, 2e4, 1e8, 1e15]),
        ("betaln(x, 2)", lambda x: mp.log(mp.beta(x, 2)), [3, 2e4, 1e8, 1e15]),
    ],
)
def test_slopes_do_not_cancel(text, truth, points, dtype, tolerance):
    values, slopes = eb.Kernel(text, gradient=["x"])(np.array(points, dtype))
    with mp.workdps(50):
        assert_allclose(values, [float(truth(mp.mpf(point))) for point in points], 100 * np.finfo(dtype).eps)
        assert_allclose(slopes, [float(mp.diff(truth, point, h=mp.mpf(point) / 10**8)) for point in points], tolerance)


def test_a_kernel_has_sympys_own_values_below_zero():
    assert_allclose(eb.Kernel([sp.factorial(x), sp.loggamma(x)])(-2.5), [float(sp.factorial(-2.5)), np.nan])


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 5e-7), (np.float64, 1e-14)])
@pytest.mark.parametrize(
    ("text", "truth", "points"),
    [
        ("lowergamma(a, x)", lambda a, x: mp.gammainc(a, 0, x), [(180, 1.5), (40, 2), (1_000, 1), (-2.5, 3)]),
        ("uppergamma(a, x)", mp.gammainc, [(40, 256), (200, 1_440), (0, 0.25), (-3, 0.125), (-0.5, 2)]),
        ("sympy.expint(a, x)", mp.expint, [(1.5, 2), (0.25, 0.125), (-2, 3), (2.5, 2**-30)]),
        ("betainc_regularized(2, a, x, 1)", lambda a, x: (1 - x) ** a * (1 + a * x), [(50, 0.625), (2**20, 2**-14)]),
        ("betainc(1, a, x, 0.875)", lambda a, x: ((1 - x) ** a - mp.mpf(8) ** -a) / a, [(40, 0.75), (3, 0.125)]),
    ],
)
def test_incomplete_functions_keep_their_tails(text, truth, points, dtype, tolerance):
    values, *slopes = eb.Kernel(text, gradient=["a", "x"])(*np.array(points, dtype).T)
    with mp.workdps(50):
        assert_allclose(values, [float(truth(*map(mp.mpf, point))) for point in points], tolerance)
        for found, orders in zip(slopes, [(1, 0), (0, 1)], strict=True):
            assert_allclose(found, [float(mp.diff(truth, point, orders)) for point in points], 1e4 * tolerance)


def test_a_binomial_has_slopes_where_it_is_zero():
    points = [(0, 3), (1, 3), (2, 3), (1 + 2**-40, 3), (4, -2), (2.5, 4.5), (2, 700)]
    _, *slopes = eb.Kernel("binomial(n, k)", variables="n, k", gradient="n, k")(*np.array(points).T)
    with mp.workdps(50):
        assert_allclose(slopes[0], [float(mp.diff(mp.binomial, point, (1, 0))) for point in points], 1e-13)
        assert_allclose(slopes[1], [float(mp.diff(mp.binomial, point, (0, 1))) for point in points], 1e-13)


@pytest.mark.parametrize("order", [-4, -1, 2, sp.Rational(3, 2), -0.25])
@pytest.mark.parametrize(("kind", "cylindrical"), [(sp.jn, mp.besselj), (sp.yn, mp.bessely)])
def test_spherical_bessel_functions_have_any_order(kind, cylindrical, order):
    expected = [float(mp.sqrt(mp.pi / (2 * at)) * cylindrical(float(order) + 0.5, at)) for at in (0.6, 7.5)]
    assert_allclose(eb.lambdify(x, kind(order, x), strict=True)([0.6, 7.5]), expected, 1e-13)
    assert_allclose(eb.lambdify([y, x], kind(y, x), strict=True)(float(order), [0.6, 7.5]), expected, 1e-13)


@pytest.mark.parametrize("name", ["besseli1", "i1e", "j1", "erfinv"])
def test_an_odd_function_keeps_the_sign_of_a_constant_zero(name):
    assert eb.Kernel(f"x/{name}(-0.0)")(1.0) == eb.Kernel(f"1/{name}(x)")(-0.0) == -np.inf
