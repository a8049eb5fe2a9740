"""`evaluate` beside NumExpr's own."""

import random
import weakref
from collections import ChainMap

import numexpr
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import exprbench as eb
from exprbench import _evaluate

SCALE = 3.0
UNARY = (
    "-{} ~{} abs({}) floor({}) sin({}) tanh({}) sign({}) round({}) trunc({}) isnan({}) copy({}) ones_like({}) {}.real"
)
POWERS = "{}**2 {}**2.0 {}**0 {}**-1.0 abs({})**0.5 abs({})**1.3"
BINARY = "{}+{} {}-{} {}*{} {}/{} {}%{} {}//{} {}<{} {}>={} {}=={} {}&{} {}|{} {}^{}"
BINARY += " maximum({},{}) arctan2({},{}) copysign({},{})"
TEMPLATES = f"{UNARY} {POWERS} {BINARY} {BINARY} where({{}}>0,{{}},{{}})".split()


def random_text(rng, depth):
    """Each operation has a variable in it."""
    if depth == 0:
        return rng.choice("abc")
    template = rng.choice(TEMPLATES)
    operands = [random_text(rng, rng.randrange(depth)) for _ in range(template.count("{}"))]
    if len(operands) > 1 and rng.random() < 0.4:
        operands[rng.choice([0, 1] if len(operands) == 2 else [1, 2])] = rng.choice(["2", "-3", "0.5", "True"])
    return template.format(*(f"({operand})" for operand in operands))


def test_random_texts_shapes_and_types_agree_with_numexpr():
    compared = 0
    for seed in range(4_000):
        rng, numbers = random.Random(seed), np.random.default_rng(seed)
        text, shapes = random_text(rng, 3), [(), (4,), (3, 1), (3, 4)]
        text = rng.choice(["{}"] * 8 + ["sum({})", "max({}, axis=0)"]).format(text)
        # NumExpr reduces along an axis wrongly where it must first widen an input.
        kinds = ["f8", "f8", "f4", "f4", "i8", "i4", "?", "i4" if "axis" in text else "u1"]
        # Powers of two, so that no rounding decides a comparison.
        variables = {
            name: numbers.choice([-4, -2, -1, 1, 2, 4, 8], rng.choice(shapes)).astype(rng.choice(kinds))
            for name in "abc"
        }
        try:
            with np.errstate(all="ignore"):
                expected = numexpr.evaluate(text, variables)
        except (
            NotImplementedError,
            TypeError,
            ValueError,
            ZeroDivisionError,
            AttributeError,
            OverflowError,
            SystemError,
        ):
            continue
        found = eb.evaluate(text, variables)
        assert (type(found), found.dtype, found.shape) == (np.ndarray, expected.dtype, expected.shape), (seed, text)
        tolerance = 1e-4 if any(value.dtype != "f8" for value in variables.values()) else 1e-12
        assert_allclose(found * 1.0, expected * 1.0, tolerance, tolerance, err_msg=f"{seed}: {text}")
        compared += 1
    assert compared > 1_500


@pytest.mark.parametrize(
    "text",
    [
        "big == big + 1",
        "(big - 1) % 2 * 1.0",
        "small*small*1.0",
        "(small & 8) > 0",
        "(small << 20) / 2",
        "small // 0 + 0.5",
        "1/(where(r > 0, 0, 1)*-1)",
        "small**(small - 100002) + 0.0",
        "r % 0.1",
        "r // 0.1",
        "z.real + abs(z).real",
        "z == conj(z)",
        "contains(s, b'b') | (s == b'c')",
        "nextafter(r, 2)",
        "signbit(-r)",
        "min(r)",
        "(r > 0) + (r < 0)",
        "2**-1*r + 7//2",
    ],
)
def test_integers_and_other_corners_have_numexprs_values(text):
    variables = {"big": np.array([2**62, 5]), "small": np.array([100_000, -1], "i4"), "r": np.array([1.0, np.nan])}
    variables |= {"z": np.array([3 + 4j, 1]), "s": np.array([b"ab", b"d"])}
    assert_array_equal(eb.evaluate(text, variables), numexpr.evaluate(text, variables), strict=True)


@pytest.mark.parametrize("name", ["sum", "prod", "min", "max"])
@pytest.mark.parametrize("axis", [None, 0, 1, 2])
def test_reductions_span_blocks(name, axis):
    a, b = np.random.default_rng(0).normal(1, 1e-4, (3, 500, 400)), np.ones(400, "f4")
    assert_allclose(eb.evaluate(f"{name}(a*b, axis={axis})"), getattr(np, name)(a * b, axis), 1e-11)


def test_names_are_the_callers_and_are_not_kept_alive():
    a, out = np.ones(2), np.empty(2)
    assert eb.evaluate("SCALE*a", out=out) is out and out.tolist() == [3, 3]
    assert eb.evaluate("SCALE*a", ChainMap({}, {"a": 2})) == 6
    assert eb.evaluate("e + pi", {"e": 1.0}, {"e": 0, "pi": 2}) == 3
    watched = weakref.ref(a)
    del a
    assert watched() is None


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("pi*a", KeyError, "pi"),
        ("1 + sqr(a)", TypeError, "\\^\\^\\^\nhint: did you mean `sqrt`"),
        ("0 < a < 1", TypeError, "brackets"),
        ("a > 0 and a < 1", TypeError, "`&`"),
        ("a^2", NotImplementedError, "power"),
        ("a +", SyntaxError, "syntax"),
        ("a[0]", ValueError, "language"),
        ("a.__class__", ValueError, "language"),
        ("sum(a) + 1", RuntimeError, "outermost"),
        ("sum(a, 1)", ValueError, "axis"),
        ("a + 9**9**9", OverflowError, "too large"),
        ("a*1j < 1", TypeError, "no order"),
    ],
)
def test_errors_name_their_cause(text, error, message):
    with pytest.raises(error, match=message):
        eb.evaluate(text, {"a": np.ones(2)})


def test_the_cache_is_bounded():
    for offset in range(1_000):
        assert eb.evaluate(f"a + {offset}", {"a": 0.5}) == offset + 0.5
    assert _evaluate._plan.cache_info().currsize == _evaluate._parsed.cache_info().currsize == _evaluate.MOST_CACHED


def test_an_expression_can_be_compiled_and_run_again():
    a = np.arange(3)
    assert eb.validate("2*a + b") is not None
    assert eb.validate("2*a") is None
    a = a + 1
    assert_array_equal(eb.re_evaluate(), [2, 4, 6], strict=True)
    compiled = eb.NumExpr("a - b", [("b", np.int32), ("a", np.int64)])
    assert_array_equal(compiled(np.int32(1), a), [0, 1, 2], strict=True)


def test_a_repeated_call_follows_its_variables():
    integers, floats = np.arange(3, dtype="i4"), np.arange(3.0)
    values = [integers, floats, floats.astype("f4"), floats.astype(">f8"), 2, 2**40, 2.5, True, np.float32(2), 1j, [1]]
    for a in values * 2:
        for b in values:
            expected = numexpr.evaluate("a*b + 1")
            assert_array_equal(eb.evaluate("a*b + 1"), expected, strict=True)
            assert_array_equal(eb.evaluate("a*b + 1", {"a": a, "b": b}), expected, strict=True)
            assert_array_equal(eb.re_evaluate(), expected, strict=True)
    assert eb.evaluate("a*b + 1", {"a": np.ma.masked_equal(floats, 1), "b": floats}).tolist() == [1, None, 5]
    assert eb.evaluate("a**2.0", {"a": integers}).dtype == "i4"
    assert eb.evaluate("a**2.0", {"a": integers}, optimization="none").dtype == "f8"


@pytest.mark.parametrize("text", ["sum(a*a)", "prod(a, axis=1)", "max(a, axis=0)"])
def test_a_repeated_reduction_follows_its_variables(text):
    for dtype in ["f8", "f4", "i4", "i8"] * 2:
        variables = {"a": np.arange(1, 7, dtype=dtype).reshape(2, 3)}
        expected = np.asarray(eval(text, vars(np).copy(), variables), dtype)
        assert_array_equal(eb.evaluate(text, variables), expected, strict=True)


def test_a_uint64_that_int64_lacks_is_refused():
    for _ in range(2):
        assert_array_equal(eb.evaluate("u >> 48", {"u": np.array([2**62], "u8")}), [2**14], strict=True)
    for text in ("u >> 48", "u > 0", "sum(u*1.0)"):
        with pytest.raises(OverflowError, match="2\\*\\*63"):
            eb.evaluate(text, {"u": np.array([1, 2**63], "u8")})
