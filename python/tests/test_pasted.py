"""Formulas from other languages keep their meaning, or are refused. `tests/data/pasted.tsv` has many more."""

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_array_equal

import exprbench as eb

QA = np.array([8, 1, 2, 24], "u2")
LINE = {"x": np.arange(1.0, 5), "y": 2 * np.arange(1.0, 5)}


@pytest.mark.parametrize(
    "text",
    ["((~q) >> 3) & 1", "(q ^ 0xFF) & 8", "~q", "~(q + q)", "(q > 1) & ~q", "~q & ~q", "n = ~q\nn >> 3", "~(q & q)"],
)
def test_what_numpy_does_on_bits_is_not_taken_for_logic_or_a_power(text):
    with pytest.raises(ValueError, match="hint"):
        eb.Kernel(text)(QA)


@pytest.mark.parametrize("text", ["~q & 8", "(0xFF & ~q) >> 3", "q & ~(q >> 1)", "np.logical_not(q)", "~(q > 2)"])
def test_complements_that_have_one_meaning_are_numpys(text):
    assert_array_equal(eb.Kernel(text)(QA), eval(text, {"q": QA, "np": np}))


def test_a_tilde_is_logic_on_conditions():
    mask = np.array([True, False])
    for values in (mask, mask.astype("u1"), mask * 2.5):
        assert_array_equal(eb.Kernel("~m")(values), ~mask, strict=True)
    assert eb.Kernel("q & np.logical_not(m)")(q=np.array([1, 1]), m=np.array([2, 0])).tolist() == [0, 1]


def test_a_wrapped_line_is_one_formula_and_a_list_is_several():
    assert eb.Kernel("m = 2*x\n    + 3*x")(1) == 5
    assert eb.Kernel(["2*x", "+x", "  - x"])(1) == (2, 1, -1)
    assert eb.fit("m = a*x\n    + b", LINE, LINE["y"] + 3).parameters == pytest.approx({"a": 2, "b": 3})
    with pytest.raises(ValueError, match="may continue"):
        eb.Kernel("m = 2*x\n- 3*x")


def test_a_fit_refuses_an_equation_and_a_foreign_constant():
    a, x, y, pi = sp.symbols("a x y Pi")
    for model, cause in [(sp.Eq(y, a * x), "an equation"), ("y == a*x", "an equation"), ("x*M_PI + b", "write `pi`")]:
        with pytest.raises(ValueError, match=cause):
            eb.fit(model, LINE, "y")
    assert eb.fit(pi * x, LINE, "y").parameters == pytest.approx({"Pi": 2})


def test_a_benchmark_draws_no_constant():
    with pytest.raises(ValueError, match="write `pi`"):
        eb.compare("sin(2*Pi*x)")
