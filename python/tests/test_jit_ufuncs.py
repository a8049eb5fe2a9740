"""Every ufunc that `jit` fuses has NumPy's type and NumPy's values, on every dtype."""

import itertools

import numpy as np
import pytest
from scipy import special

import exprbench as eb
from exprbench._trace.ufuncs import _SPECIAL

DTYPES = [np.dtype(code) for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()]
UFUNCS = sorted({f for f in vars(np).values() if isinstance(f, np.ufunc) and not f.signature}, key=lambda f: f.__name__)
EXACT = """add subtract multiply divide negative absolute square sqrt reciprocal floor ceil trunc rint sign copysign
    fmod remainder floor_divide minimum maximum fmin fmax nextafter positive fabs heaviside""".split()
# These have a kernel for every type that NumPy has them for, but for the ordering of complex numbers.
FUSED = """add subtract multiply divide negative absolute square sqrt exp log sin cos tanh arctan2 hypot floor rint sign
    remainder floor_divide minimum maximum less equal not_equal greater_equal logical_and logical_not bitwise_and invert
    bitwise_xor left_shift right_shift isnan isfinite conjugate expm1 log1p""".split()
ORDERING = {"minimum", "maximum", "less", "greater_equal", "rint"}


def values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        some = [0, 1, 2, 3, 7, limits.bits - 1, limits.bits, 100, limits.max - 1, limits.max]
        return np.array(some + [-1, -2, -7, limits.min, limits.min + 1] * (dtype.kind == "i"), dtype)
    if dtype.kind == "c":
        return np.array([0.5 + 0.25j, -1.5 + 2j, 3 - 0.75j, -0.3 - 0.1j, 2j, 1.25, -2.5], dtype)
    return np.array([0, -0.0, 0.1, -0.7, 0.5, 1, -1, 1.5, 2.5, -3, 7, 30, np.inf, -np.inf, np.nan], dtype)


def check(got, want, ulps):
    assert (type(got), got.dtype, got.shape) == (type(want), want.dtype, want.shape)
    if want.dtype.kind in "fc" and ulps:
        limits = np.finfo(want.dtype)
        np.testing.assert_allclose(got, want, ulps * limits.eps, limits.tiny, strict=True)
    else:
        np.testing.assert_array_equal(got, want)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_numpys_ufuncs(ufunc):
    name = ufunc.__name__
    for dtype in DTYPES:
        operands = np.meshgrid(*[values(dtype)] * ufunc.nin, sparse=True)
        fast = eb.jit(ufunc, strict=name in FUSED and not (dtype.kind == "c" and name in ORDERING))
        try:
            want = ufunc(*operands)
        except (TypeError, ValueError) as error:
            with pytest.raises(type(error)):
                fast(*operands)
            continue
        got = fast(*operands)
        for ours, theirs in zip(*(one if ufunc.nout > 1 else [one] for one in (got, want)), strict=True):
            is_exact = name in EXACT and dtype.kind != "c"
            check(ours, theirs, 0 if is_exact else 16 if dtype.kind == "c" or name.startswith("logadd") else 5)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["add", "multiply", "divide", "less", "equal", "maximum", "floor_divide"])
def test_mixed_types_and_scalars(name):
    ufunc, reals = getattr(np, name), [dtype for dtype in DTYPES if dtype.kind != "c"]
    scalars = [True, 3, -3, 2**40, 2**70, 0.1, 1e300, np.float32(0.1), np.float64(0.1), np.int16(-3), np.array(0.1)]
    fast = eb.jit(lambda x, y: ufunc(x, y))
    for x, y in itertools.product(map(values, reals), [*(values(one)[:, None] for one in reals), *scalars]):
        try:
            want = ufunc(x, y)
        except (TypeError, OverflowError) as error:
            with pytest.raises(type(error)):
                fast(x, y)
        else:
            check(fast(x, y), want, 0)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 7, -1, -2, 0.5, 1.5, -0.5, 2.0, 2.4, 70])
def test_powers(exponent):
    for x in map(values, DTYPES[1:]):
        fast = eb.jit(lambda x: x**exponent, strict=True)
        if x.dtype.kind in "iu" and isinstance(exponent, int) and exponent < 0:
            with pytest.raises((ValueError, OverflowError)):
                fast(x)
        else:
            check(
                fast(x), x**exponent, 0 if exponent in (2, 0.5, -1) and x.dtype.kind != "c" else 8 + 4 * abs(exponent)
            )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", _SPECIAL)
def test_scipys_ufuncs(name):
    ufunc = getattr(special, name)
    # At an infinity, kernels give the limit where SciPy often gives NaN.
    edges = np.array([0, 0.1, -0.7, 0.5, 1, -1, 2, 2.5, -3, 7, 30, np.nan])
    operands = np.meshgrid(*[edges] * ufunc.nin, sparse=True)
    got, want = eb.jit(ufunc, strict=True)(*operands), ufunc(*operands)
    assert got.dtype == want.dtype
    np.testing.assert_allclose(got, want, 1e-11, 1e-15)
