"""`jit` gives what the function itself gives: its results, its errors, its side effects and its writes."""

import copy
import dataclasses
import functools
import gc
import hashlib
import inspect
import math
import pickle
import threading
import tracemalloc
import types
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cloudpickle
import dask.array as da
import numba
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from lmfit import lineshapes
from matplotlib.colors import LightSource
from scipy import integrate, interpolate, ndimage, sparse, special, stats

import exprbench as eb

X = np.linspace(0.1, 3, 6_000)
GRID = X.reshape(60, 100)
PICTURE = np.random.default_rng(0).random((40, 50, 3))
STATE, CALLS, SCALE = X.copy(), 0, 2.0


def alike(got, want):
    assert type(got) is type(want)
    if dataclasses.is_dataclass(want) or isinstance(want, types.SimpleNamespace):
        alike(*({name: getattr(one, name) for name in dir(one) if name[0] != "_"} for one in (got, want)))
    elif isinstance(want, dict):
        assert list(got) == list(want)
        alike(list(got.values()), list(want.values()))
    elif isinstance(want, tuple | list):
        for pair in zip(got, want, strict=True):
            alike(*pair)
    elif isinstance(want, pd.Series):
        pd.testing.assert_series_equal(got, want)
    elif isinstance(want, np.ndarray | np.generic | xr.DataArray):
        np.testing.assert_array_equal(np.ma.getmaskarray(got), np.ma.getmaskarray(want))
        got, want = (np.ma.filled(np.asanyarray(one), 0) for one in (got, want))
        tolerance = 200 * np.finfo(want.dtype).eps if want.dtype.kind in "fc" else 0
        np.testing.assert_allclose(got, want, tolerance, tolerance, strict=True)
    else:
        assert got == (pytest.approx(want, rel=1e-13) if isinstance(want, float) else want)


def same(function, *arguments, strict=False):
    fast = eb.jit(function, strict=strict)
    for _ in range(2):
        ours, theirs = copy.deepcopy(arguments), copy.deepcopy(arguments)
        alike(fast(*ours), function(*theirs))
        alike(ours, theirs)


def kernels(function, *arguments):
    return int(eb.jit(function).explain(*arguments).split(".")[0].split()[-1])


def peak_bytes(function, *arguments):
    function(*arguments)
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def kelvin(celsius):
    return np.asarray(celsius, dtype=float) + 273.15


def piecewise(x):
    y = np.empty(x.shape)
    y[x > 1] = special.erf(x[x > 1] - 1)
    y[~(x > 1)] = -1
    y[x > 2] *= x[x > 2]
    return y


def blanked_rows(image):
    image = image * 2
    image[image[..., 0] > 1] = [0, 0.5, 1]
    return image


def nested_masks(x):
    y = x.copy()
    high = y[x > 1]
    high[high > 2] = np.log(high[high > 2])
    y[x > 1] = high
    return y


def in_place(x):
    y = x * 2
    y += 1
    y **= 2
    np.sqrt(y, out=y)
    return np.divide(x, y, out=np.zeros_like(y), where=x > 1)


def swapped(z):
    w = np.zeros(z.shape, complex)
    w.real, w.imag = z.imag, z.real
    return w


FUSED = {
    "helper": (lambda t: 2 * kelvin(t) ** 4, np.arange(2_000)),
    "coercions": (lambda *both: np.atleast_1d(np.array(sum(map(np.asanyarray, both)))), X, X),
    "masks": (piecewise, X),
    "nested masks": (nested_masks, X),
    "rows by a mask": (blanked_rows, PICTURE),
    "lists": (lambda x: np.logical_and.reduce((x > 1, x < 2)) * functools.reduce(np.maximum, [x, 1, -x]), X),
    "in place": (in_place, X),
    "select": (lambda x: np.select([x < 1, x < 2], [x, 2.0], -x) + np.clip(x, 1, None) + x.clip(max=2), X),
    "polynomials": (lambda x: np.polyval([1, -2.5, 3], x) + np.polynomial.polynomial.polyval(x, [1, 2]), X),
    "types": (lambda x: (x * math.sqrt(2), x * np.sqrt(2), (x > 1) + (x > 2), x.astype("u1") - 2), X.astype("f4")),
    "half": (lambda x: np.exp(x * 0.3) + x, X.astype("f2")),
    "parts": (lambda x: np.exp(1j * x).real + (x * 1j).imag + np.angle(x + 1j), X),
    "channels": (lambda image: np.stack([image[..., 2] * 2, image[..., 0] - image[..., 1]], axis=-1), PICTURE),
    "matrix": (lambda image: (image**2 @ np.eye(3)[::-1])[..., 0], PICTURE),
    "outer": (lambda x, y: np.sin(x)[:, None] * np.cos(y) + np.outer(x, y), X[:300], X[:200]),
    "stencil": (lambda u: np.exp(u)[2:] - 2 * np.exp(u)[1:-1] + np.diff(u, 2), X),
    "rearranged": (lambda a: (a * 2).T.ravel(), GRID),
    "rows": (lambda x: np.array([x * 2, np.sin(x)]), X),
    "joined": (lambda x: np.hstack([x * 2, -x]), X),
    "results": (lambda x: {"a": (x * 2, [np.sin(x)]), "b": 3.0, "c": x}, X),
    "fills": (lambda x: np.ones(len(x)) + np.full(x.shape, 2) + np.full_like(x, 3) * np.ones_like(x, int), X),
    "scalar branch": (lambda x, s: np.exp(-x / max(s, 0.5)) if s < 2 else x * s, X, 0.1),
    "library": (lambda x: lineshapes.gaussian(x, 2, 1, 0.5) + lineshapes.lorentzian(x), X),
    "containers": (lambda pair, table: pair[0] * pair[1] + table["x"], (X, X), {"x": X, "name": "a"}),
    "partial": (functools.partial(lambda k, t: k * kelvin(t), 2), X),
    "rounding": (lambda x: np.round(x, 2) + np.nan_to_num(x) + np.sinc(x) + divmod(x, 0.3)[1], X),
}


@pytest.mark.parametrize("name", FUSED)
def test_one_kernel(name):
    same(*FUSED[name], strict=True)
    assert kernels(*FUSED[name]) == 1


@pytest.mark.parametrize("name", ["sum", "mean", "min", "max", "any", "all", "std", "var"])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i2", "u1", "?"])
def test_reductions(name, dtype):
    values = (PICTURE * 9).astype(dtype)
    for axis in [None, 0, -1, (0, 2), (0, 1, 2)]:
        for keepdims in (False, True):
            same(lambda a, **how: getattr(a * a, name)(**how), values, strict=True)
            function = functools.partial(getattr(np, name), axis=axis, keepdims=keepdims)
            same(lambda a, function=function: function(a * a), values, strict=True)


def softmax(z):
    e = np.exp(z - z.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def newton(a):
    x = a.copy()
    for steps in range(60):  # noqa: B007
        step = (x * x - a) / (2 * x)
        x -= step
        if np.abs(step).max() < 1e-13:
            break
    return x, steps


def leapfrog(x, v):
    for _ in range(700):
        v = v - 0.001 * np.sin(x)
        x = x + 0.001 * v
    return x, v


def diffuse(u):
    for _ in range(3):
        u[1:-1, 1:-1] += 0.1 * (u[2:, 1:-1] + u[:-2, 1:-1] - 2 * u[1:-1, 1:-1] ** 2)
    return u


def overwritten(x, v):
    old, new = x * 2, x + v
    x[:] = new
    new += 1
    v *= old
    return old, new


def recurrence(x):
    y = np.zeros_like(x)
    for i in range(1, len(x)):
        y[i] = 0.5 * y[i - 1] + x[i]
    return y


SEVERAL = {
    "softmax": (softmax, GRID.astype("f4")),
    "data branch": (lambda x: x / x.max() if np.any(x > 1) else x + 1, X),
    "convergence": (newton, X),
    "long loop": (leapfrog, X[:50], X[50:100]),
    "stencil in place": (diffuse, GRID / 3),
    "writes": (overwritten, X, X[::-1]),
    "parts written": (swapped, X + 2j),
    "elements": (recurrence, X[:50]),
    "own shapes": (lambda x, y: (np.sin(x), x * y, np.sum(y), np.zeros(7).sum()), X[:300, None], X[:200]),
    "complex statistics": (lambda z: ((z * 2).mean(), (z * z).std(axis=0)), GRID * (1 + 2j)),
    "global array": (lambda x: np.exp(-x * STATE) + STATE[:1], X),
}


@pytest.mark.parametrize("name", SEVERAL)
def test_several_kernels(name):
    same(*SEVERAL[name], strict=True)


@numba.njit
def compiled(x):
    x[0] = 5
    return x * 2


def shuffled(x):
    parts = [x * 2, x * 3]
    list.reverse(parts)
    return parts


ESCAPING = {
    "sort": (lambda x: np.sort(-x) * 2, X),
    "selection": (lambda x: (x[x > 1].mean(), len(x[x > 2]), x[x > 2.5] * 2, x[x > 9] + 1), X),
    "other mask": (lambda x: x[x > 2][:10] + x[x < 1][:10], X),
    "fancy": (lambda x: X[(x * 100).astype(int)] + x[[0]], X),
    "distribution": (lambda x: stats.norm.cdf(x * 2, loc=1) + 1, X),
    "spline": (lambda x: interpolate.CubicSpline(X, X**2)(x / 2) * x, X),
    "filter": (lambda a: ndimage.gaussian_filter(a * a, 2) - a, GRID),
    "sparse": (lambda x: sparse.eye(len(x)).tocsr() @ (x * 2) + x, X),
    "compiled": (lambda x: (x * 3, compiled(x) + x), X),
    "list changed": (shuffled, X),
    "text": (lambda x: f"{x[:3] * 2} {x[:2]!r}" + np.array2string(x[:2] + 1), X),
    "wrong type": (lambda x: x * 2, X.astype(">f8")),
    "series": (lambda a, b, x: a * np.log(b) + x, pd.Series(X), pd.Series(X)[::-1], X),
    "series made": (lambda x: (pd.Series(x * 2) * (x + 1), x * 3), X),
    "masked": (lambda a, b: (b * 2) * a, np.ma.masked_greater(X, 2), X),
    "labelled": (lambda a, b: a * (b + 1), xr.DataArray(X), X),
}


@pytest.mark.parametrize("name", ESCAPING)
def test_escapes(name):
    function, *arguments = ESCAPING[name]
    same(function, *arguments)
    if name != "list changed":
        assert "\n\nNumPy" in eb.jit(function).explain(*arguments)


def test_strict_names_the_step_and_its_line():
    def careless(x):
        try:
            return np.sort(x * 2)
        except Exception:
            return x

    line = inspect.getsourcelines(careless)[1] + 2
    with pytest.raises(NotImplementedError, match=rf"test_jit.py, line {line}: `sort`.*\n +return np.sort"):
        eb.jit(careless, strict=True)(X)


def test_explain_shows_kernels_and_leaves_the_arguments():
    def step(x):
        x *= np.cumsum(np.exp(x * 0.5))

    text = eb.jit(step).explain(x := X.copy())
    assert text.startswith("Kernels run: 2. Steps left to NumPy: 1.")
    assert "t1 = multiply(t0, 0.5)" in text and "`cumsum`" in text and "written in place" in text
    assert np.array_equal(x, X)


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: x + x[1:], ValueError),
        (lambda x: x & x, TypeError),
        (lambda x: x[len(x)], IndexError),
        (lambda x: x[:, 0], IndexError),
        (lambda x: (x * 2).sum(axis=1), np.exceptions.AxisError),
        (lambda x: x.astype("u1") + 300, OverflowError),
        (lambda x: x[:2].astype("u1").__setitem__(..., [-1, 2]), OverflowError),
        (lambda x: np.clip(x, 1), TypeError),
        (lambda x: x.astype(int) ** -x.astype(int), ValueError),
        (lambda x: x.astype(int).__iadd__(0.5), TypeError),
        (lambda x: np.broadcast_to(x, (2, len(x))).__imul__(2), ValueError),
        (lambda x: 1 if x > 1 else 0, ValueError),
        (lambda x: math.exp(x), TypeError),
        (lambda x: np.zeros(-1), ValueError),
        (lambda x: x.no_such_thing, AttributeError),
        (lambda x: no_such_name(x), NameError),  # noqa: F821
        (lambda x: hash(x), TypeError),
    ],
)
def test_errors_come_at_their_step(function, error):
    def caught(x):
        try:
            function(x)
        except error:
            return x * 2

    with pytest.raises(error):
        function(X)
    alike(eb.jit(caught)(X), X * 2)


def test_errstate():
    def inside(x):
        with np.errstate(invalid="raise"):
            return np.sqrt(-x)

    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        eb.jit(lambda x: 1 / (x - x))(X)
    with pytest.raises(FloatingPointError):
        eb.jit(inside)(X)
    with np.errstate(all="raise"):
        same(lambda x: np.exp(x) + 1, X)


def test_globals_are_read_and_written_on_each_call(monkeypatch):
    def counted(x):
        global CALLS
        CALLS += 1
        return SCALE * np.asarray(x)

    before, fast, plain = CALLS, eb.jit(counted), eb.jit(lambda x: SCALE * np.sin(x), strict=True)
    fast(X), plain(X)
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    alike([fast(X), plain(X)], [5 * X, 5 * np.sin(X)])
    assert CALLS == before + 2


@pytest.mark.parametrize("length", [10, 5_000])
def test_writes_that_the_tracer_does_not_see(length):
    class Model:
        def __init__(self):
            self.state = X[:length].copy()

        def halve(self):
            self.state *= 0.5

        def step(self, x):
            first = x * self.state
            self.state[0] = 9
            second = x + self.state
            self.halve()
            return first, second, x * 1

    def hidden(x):
        doubled = x * 2
        [lambda real: real.fill(0)][0](getattr(np, "asarray")(x))  # noqa: B009
        return doubled, x + 1

    for is_aliased in (False, True):
        ours, theirs = Model(), Model()
        got = eb.jit(Model.step)(ours, ours.state if is_aliased else X[:length])
        alike(got, theirs.step(theirs.state if is_aliased else X[:length]))
    same(hidden, X[:length])


def test_an_argument_under_another_name():
    class Base:
        __slots__ = ("_u",)

        def __init__(self):
            self._u = X.copy()

        @property
        def field(self):
            return self._u[:]

        def step(self):
            self._u += 1

    class Model(Base):
        __slots__ = ()

        def change(self, u, table):
            old = u.copy()
            super().step()
            for one in [self]:
                one.step()
            doubled = table["u"] * 2
            for array in table.values():
                array[0] = 7
            tripled = u * 3
            table.get("u")[1] = 8
            halved = u / 2
            getattr(self, "_u")[2] = 9  # noqa: B009
            u += tripled + halved
            return u - old, self.field[1], doubled, table["u"] is u

    ours, theirs = Model(), Model()
    alike(eb.jit(Model.change)(ours, ours._u, {"u": ours._u}), theirs.change(theirs._u, {"u": theirs._u}))


def test_an_argument_that_a_librarys_object_writes():
    def scaled(data, matrix):
        before = data * 2
        matrix.setdiag(5)
        return before, data + 1

    ours, theirs = (sparse.csr_array(np.eye(3)) for _ in range(2))
    alike(eb.jit(scaled)(ours.data, ours), scaled(theirs.data, theirs))


def test_calls_of_every_kind_are_seen():
    class Strict:
        def doubled(self, v):
            return v * 2 if type(v) is np.ndarray else 0

    def local_names(x, *more, **options):
        global CALLS
        import numpy

        CALLS, xp, scale = CALLS + 1, numpy, lambda v, by=1: numpy.asarray(v) * by
        with np.errstate(all="ignore"):
            try:
                parts = [xp.asarray(one) + Strict().doubled(x) for one in (x, *more)]
                return scale(*parts[:1], **options) + sum(xp.zeros(one.shape) + one for one in parts)
            finally:
                CALLS -= 1

    def compiled_methods(x):
        noise, digest = np.empty(x.shape), hashlib.sha256()
        np.random.default_rng(0).standard_normal(out=noise)
        digest.update(x * 2)
        return noise + x, digest.hexdigest(), LightSource().hillshade(x.reshape(60, 100) * 2)

    alike(eb.jit(local_names, strict=True)(X, X, by=3), local_names(X, X, by=3))
    same(compiled_methods, X)


def test_an_array_that_changes_its_shape():
    def resized(x):
        z, view = x * 2, x.T
        z.resize(2, refcheck=False)
        view.shape = (60, 100)
        return z + 1, z.shape, view * 2, x.shape

    same(resized, X)


def test_deep_and_large_inputs():
    def countdown(x, steps):
        return x if steps == 0 else countdown(x + 1, steps - 1)

    same(countdown, X[:5], 600)
    alike(eb.jit(lambda x, table: x + len(table))(X, [[[0.0] * 1_000] * 1_000] * 1_000), X + 1_000)


def test_identity_and_types():
    def inspects(x, y, kernel=kelvin, module=math):
        kinds = [isinstance(x * 2, np.ndarray), type(x) is np.ndarray, np.isscalar(x), id(x) == id(X)]
        return kinds, x is y, np.asarray(x) is x, kernel is kelvin, module is math, {kelvin: 1}[kernel], kelvin(x)

    alike(eb.jit(inspects)(X, X), inspects(X, X))
    assert eb.jit(lambda x: x)(X) is X
    first, second, view, whole = eb.jit(lambda x: (x * 2, x * 2, (y := x + 1)[1:], y))(X)
    assert not np.shares_memory(first, second) and np.shares_memory(view, whole)
    assert eb.jit(lambda a: np.exp(a) + 1)(GRID.T).flags.f_contiguous


@pytest.mark.parametrize("join", [np.stack, np.concatenate, np.array])
@pytest.mark.parametrize("grid", [GRID, GRID.T])
def test_joined_arrays_have_numpys_order(join, grid):
    def joined(a):
        return join([a * 2, a])

    assert eb.jit(joined, strict=True)(grid).strides == joined(grid).strides
    same(joined, grid)


class Pair(NamedTuple):
    first: np.ndarray
    second: np.ndarray


@dataclasses.dataclass(frozen=True, slots=True)
class Record:
    value: np.ndarray


def test_no_term_outlives_the_call():
    def stores(x, holder, history, table):
        holder.last, holder.table = x * 2, table
        history += [(x + 1, 3)]
        table["y"] = table.pop("x") - x
        make = [Record][0]
        return Pair(x * 3, x * 4), make(x * 5), table

    same(stores, X, types.SimpleNamespace(), [], {"x": X})
    holder, table = types.SimpleNamespace(), {"x": X}
    assert eb.jit(stores)(X, holder, [], table)[2] is table is holder.table


def test_the_search_for_stored_terms_ends_when_all_are_found():
    class Watched(list):
        def __getitem__(self, place):
            looks.append(place)
            return 0.0

    def step(model, x):
        model.state = x * 2

    looks, model = [], types.SimpleNamespace(history=Watched([0.0] * 50_000))
    eb.jit(step)(model, X)
    alike(model.state, X * 2)
    assert len(looks) < 100


def test_a_term_that_is_hidden_acts_as_its_array():
    later = eb.jit(lambda x: iter([x * 3]))(data := X.copy())
    data[:] = 0
    term = next(later)
    alike([term + 1, np.asarray(term), term.sum(), term[1:]], [X * 3 + 1, X * 3, (X * 3).sum(), X[1:] * 3])


class Filter:
    gain = 2.0

    @eb.jit(strict=True)
    def apply(self, x, *, offset=0.0):
        """Scales it."""
        return self.gain * self.prepared(x) + offset

    def prepared(self, x):
        return np.asarray(x, float)

    @eb.jit
    @staticmethod
    def negated(x):
        return -x


@eb.jit
def decorated(x: np.ndarray, rate: float = 2.0) -> np.ndarray:
    """Decays."""
    return np.exp(-rate * x)


def test_methods_keywords_and_nesting():
    alike([Filter().apply(x=X, offset=1), Filter().negated(X)], [2 * X + 1, -X])
    assert Filter().apply.__doc__ == "Scales it." and list(inspect.signature(Filter().apply).parameters)[0] == "x"
    assert Filter().apply.explain(X).startswith("Kernels run: 1.")
    assert kernels(lambda x: decorated(x + 1) * decorated(x=x, rate=3), X) == 1
    same(lambda x: x * integrate.quad(lambda t: decorated(np.full(2, t))[0], 0, 1)[0], X)


def test_it_keeps_the_functions_face():
    assert (decorated.__name__, decorated.__doc__) == ("decorated", "Decays.")
    assert inspect.signature(decorated) == inspect.signature(decorated.__wrapped__)
    for fast in (decorated, eb.jit(kelvin)):
        alike(pickle.loads(pickle.dumps(fast))(X), fast(X))
    alike(cloudpickle.loads(cloudpickle.dumps(eb.jit(lambda x: x * 2)))(X), X * 2)
    with pytest.raises(TypeError, match="Kernel"):
        eb.jit("x + 1")
    with pytest.raises(ValueError, match="direct"):
        eb.jit(kelvin, backend="fastest")


def test_threads_and_dask():
    fast, barrier = eb.jit(lambda x, k: np.cos(k * x) + k), threading.Barrier(4)

    def work(k):
        barrier.wait()
        return all(np.allclose(fast(X, k), np.cos(k * X) + k) for _ in range(50))

    def shared_out(x):
        out = np.zeros_like(x)
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda i: np.exp(x[i], out=out[i]), range(len(x))))
        return out

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))
    same(shared_out, GRID)
    alike(da.from_array(X, 1_000).map_blocks(decorated).compute(), np.exp(-2 * X))


def test_memory_is_that_of_the_results():
    def long_sum(x):
        total = np.zeros_like(x)
        for k in range(60):
            total += np.sort(x * k)
        return total

    def damp(x):
        x *= np.exp(-x)
        x[x > 0.2] = np.sqrt(x[x > 0.2])
        x[:] = x * 2

    x = np.linspace(0, 1, 200_000)
    assert peak_bytes(eb.jit(lambda x: np.sin(x) * np.cos(x) + piecewise(x)), x) < 1.1 * x.nbytes
    assert peak_bytes(eb.jit(lambda x: ((x - x.mean()) ** 2).sum()), x) < 0.1 * x.nbytes
    assert peak_bytes(eb.jit(damp), x) < 0.1 * x.nbytes
    assert peak_bytes(eb.jit(long_sum), x) < 20 * x.nbytes


def test_nothing_is_left_behind():
    fast = eb.jit(lambda x, k: np.sort(x * k)[1:] + 1)

    def calls():
        for length in range(2, 1_000):
            fast(X[:length], float(length))
        gc.collect()

    assert peak_bytes(calls) < 100_000


def test_a_long_loop_has_short_kernels():
    text = eb.jit(leapfrog).explain(X, X)
    assert max(len(kernel.splitlines()) for kernel in text.split("\n\n")) < 1_020
