"""Derive every polynomial and split constant of the math library, by Remez exchange on mpmath.

python3 scripts/coefficients.py single | rustfmt > src/math/single/coefficients.rs
python3 scripts/coefficients.py double | rustfmt > src/math/double/coefficients.rs
"""

import sys
from collections.abc import Callable
from itertools import groupby

import mpmath as mp
from mpmath import mpf

mp.mp.prec = 300
GRID = 600
Curve = Callable[[mpf], mpf]
IS_DOUBLE = sys.argv[1:] == ["double"]
TYPE, BITS, DECIMALS = ("f64", 53, 16) if IS_DOUBLE else ("f32", 24, 8)


def nearest_float(value: mpf) -> mpf:
    with mp.workprec(BITS):
        return +value


def truncate(value: mpf, bits: int) -> mpf:
    unit = mpf(2) ** (mp.floor(mp.log(value, 2)) + 1 - bits)
    return mp.floor(value / unit) * unit


def remez(us: list[mpf], wanted: list[mpf], weights: list[mpf], count: int) -> list[mpf]:
    """The polynomial P with `count` terms that minimises max |weight * (P(u) - wanted)|."""
    nodes = [(3 * k + 2) * GRID // (3 * count + 3) for k in range(count + 1)]
    for _ in range(40):
        rows = [[us[i] ** k for k in range(count)] + [(-1) ** n / weights[i]] for n, i in enumerate(nodes)]
        *terms, level = mp.lu_solve(mp.matrix(rows), mp.matrix([wanted[i] for i in nodes]))
        errors = [w * (mp.polyval(terms[::-1], u) - y) for u, y, w in zip(us, wanted, weights, strict=True)]
        sizes = [abs(error) for error in errors]
        if max(sizes) <= abs(level) * 1.001:
            return list(terms)
        runs = groupby(range(GRID), key=[error > 0 for error in errors].__getitem__)
        nodes = [max(run, key=sizes.__getitem__) for _, run in runs]
        while len(nodes) > count + 1:
            nodes.pop(0 if sizes[nodes[0]] < sizes[nodes[-1]] else -1)
    raise ArithmeticError("the exchange did not converge")


def array(values: list[mpf]) -> str:
    return "[" + ", ".join(f"{float(value):.{DECIMALS}e}" for value in values) + "]"


def emit(name: str, meaning: str, values: list[mpf]) -> None:
    print(f"\n/// {meaning}\npub const {name}: [{TYPE}; {len(values)}] = {array(values)};")


def fit(
    name: str,
    meaning: str,
    target: Curve,
    domain: tuple[float, float],
    count: int,
    *,
    exact: Curve = lambda _: 0,
    lowest: int = 0,
    stride: int = 1,
    unit: Curve | None = None,
) -> None:
    """Fit exact(x) + x**lowest * P(x**stride) to the target, with errors relative to `unit`.

    On a one-sided domain, the other coefficients are refitted to absorb the rounding of the first.
    """
    low, high = domain
    xs = [low + (high - low) * mp.sin(mp.pi * (i + 0.5) / GRID / 2) ** 2 for i in range(GRID)]
    us = [x**stride for x in xs]
    wanted = [(target(x) - exact(x)) / x**lowest for x in xs]
    weights = [abs(x**lowest / (unit or target)(x)) for x in xs]
    first, *rest = remez(us, wanted, weights, count)
    first = nearest_float(first)
    if low >= 0:
        remainder = [(y - first) / u for y, u in zip(wanted, us, strict=True)]
        rest = remez(us, remainder, [w * u for w, u in zip(weights, us, strict=True)], count - 1)
    terms = [first, *map(nearest_float, rest)]
    error = max(w * abs(mp.polyval(terms[::-1], u) - y) for u, y, w in zip(us, wanted, weights, strict=True))
    emit(name, f"{meaning}, to {float(-mp.log(error, 2)):.1f} bits.", terms)


def fit_odd(name: str, meaning: str, target: Curve, end: float, count: int, slope: float = 1) -> None:
    fit(name, meaning, target, (0, end), count, exact=lambda x: slope * x, lowest=3, stride=2)


def split(name: str, meaning: str, value: mpf, widths: list[int]) -> None:
    """Positive parts, of the given numbers of bits, that add up to the value."""
    parts: list[mpf] = []
    for bits in widths:
        parts.append(truncate(value - sum(parts), bits))
    emit(name, meaning, parts)


def scaled_acos(a: mpf) -> mpf:
    """Bent by a third of an ULP, so that acos(0) is the float32 nearest to π/2."""
    return mp.acos(a) / mp.sqrt(1 - a) + (nearest_float(mp.pi / 2) - mp.pi / 2) * (1 - a) ** 16


def scaled_erfc(t: mpf) -> mpf:
    a = 2 * t / (1 - t)
    return (1 + 2 * a) * mp.exp(a * a) * mp.erfc(a)


def single() -> None:
    reduced = (-0.3467, 0.3467)
    fit("EXP", "`e^r = 1 + r·P(r)` for |r| ≤ ln(2)/2", mp.exp, reduced, 5, exact=lambda _: 1, lowest=1)
    fit("EXP2", "`2^r = 1 + r·P(r)` for |r| ≤ 1/2", lambda r: 2**r, (-0.5001, 0.5001), 6, exact=lambda _: 1, lowest=1)
    fit("EXPM1", "`e^r - 1 = r + r²·P(r)` for |r| ≤ ln(2)/2", mp.expm1, reduced, 5, exact=lambda r: r, lowest=2)

    ratio, slope = 0.171573, nearest_float(2 / mp.ln2)
    fit_odd("LOG", "`2·atanh(s) = 2s + s³·P(s²)` for |s| ≤ 3 - √8", lambda s: 2 * mp.atanh(s), ratio, 3, slope=2)
    emit("LOG2_SLOPE", "2/ln(2).", [slope])
    fit(
        "LOG2",
        "`2·atanh(s)/ln(2) = LOG2_SLOPE·s + s·P(s²)` for |s| ≤ 3 - √8",
        lambda s: 2 * mp.atanh(s) / mp.ln2,
        (0, ratio),
        5,
        exact=lambda s: slope * s,
        lowest=1,
        stride=2,
    )

    fit_odd("SIN", "`sin(r) = r + r³·P(r²)` for |r| ≤ π/2", mp.sin, 1.58, 4)
    fit_odd("TAN", "`tan(r) = r + r³·P(r²)` for |r| ≤ π/4", mp.tan, 0.79, 6)
    fit_odd("ASIN", "`asin(s) = s + s³·P(s²)` for |s| ≤ 1/2", mp.asin, 0.5, 5)
    fit_odd("ATAN", "`atan(t) = t + t³·P(t²)` for |t| ≤ 1", mp.atan, 1, 8)
    meaning = "`acos(a) = √(1 - a)·(π/2 + a·P(a))` for 0 ≤ a ≤ 1"
    fit("ACOS", meaning, scaled_acos, (0, 1), 7, exact=lambda _: scaled_acos(mpf(0)), lowest=1)

    fit("CBRT", "`∛m = P(m)` for √½ ≤ m ≤ √2", mp.cbrt, (0.7071, 1.4143), 4)
    fit("ERF_NEAR", "`erf(a) = a + a·P(a²)` for |a| ≤ 1", mp.erf, (0, 1), 7, exact=lambda a: a, lowest=1, stride=2)
    fit(
        "ERF_FAR",
        "`erf(1 + t) = 1 - 2^P(t)` for 0 ≤ t ≤ 3",
        lambda t: mp.log(mp.erfc(1 + t), 2),
        (0, 3),
        7,
        unit=lambda t: mp.erf(1 + t) / mp.erfc(1 + t) / mp.ln2,
    )
    meaning = "`(1 + 2a)·e^(a²)·erfc(a) = 1 + t·P(t)` for t = a/(a + 2) and 0 ≤ a ≤ 10.1"
    fit("ERFC", meaning, scaled_erfc, (0, 0.835), 10, exact=lambda _: 1, lowest=1)

    split("LN_2_PARTS", "ln(2); a whole number up to 512 times the first part is exact.", mp.ln2, [15, 24])
    split("LOG10_2_PARTS", "log10(2), split in the same way.", mp.log10(2), [15, 24])
    split("PI_PARTS", "π to 72 bits.", mp.pi, [24, 24, 24])
    words = ", ".join(f"{int(mp.floor(2 ** (32 * k) / mp.pi)) % 2**32:#010x}" for k in range(8))
    print("\n/// The bits of 1/π, starting with the word before the point.")
    print(f"pub const INVERSE_PI_WORDS: [u32; 8] = [{words}];")


def turn_parts(doublings: int) -> list[mpf]:
    with mp.workprec(1500):
        turns = 2**doublings / (2 * mp.pi)
        rest, parts = turns - mp.nint(turns), []
        for _ in range(5):
            parts.append(nearest_float(rest))
            rest -= parts[-1]
    return parts


def erfc_excess(u: mpf) -> mpf:
    t = (u + 1) / 2
    a = 4 * t / (1 - t)
    return ((1 + 2 * a) * mp.exp(a * a) * mp.erfc(a) - 1) / t


def double() -> None:
    def even(name: str, meaning: str, target: Curve, end: float, count: int) -> None:
        fit(name, meaning, target, (0, end), count, exact=lambda _: 1, lowest=2, stride=2)

    def double_atanh(s: mpf) -> mpf:
        return 2 * mp.atanh(s)

    fit_odd("SINH", "`sinh(r) = r + r³·P(r²)` for |r| ≤ ln(2)/2", mp.sinh, 0.3467, 5)
    even("COSH", "`cosh(r) = 1 + r²·P(r²)` for |r| ≤ ln(2)/2", mp.cosh, 0.3467, 5)
    fit("EXP2", "`2^r = 1 + r·P(r)` for |r| ≤ 1/2", lambda r: 2**r, (-0.5001, 0.5001), 11, exact=lambda _: 1, lowest=1)

    ratio, third = 0.171573, nearest_float(mpf(2) / 3)
    fit_odd("LOG", "`2·atanh(s) = 2s + s³·P(s²)` for |s| ≤ 3 - √8", double_atanh, ratio, 7, slope=2)
    meaning = "`2·atanh(s) = 2s + s³·(2.0/3.0 + P(s²))` for |s| ≤ 3 - √8"
    fit("LOG_TAIL", meaning, double_atanh, (0, ratio), 8, exact=lambda s: 2 * s + third * s**3, lowest=3, stride=2)

    fit_odd("SIN", "`sin(r) = r + r³·P(r²)` for |r| ≤ π/4", mp.sin, 0.786, 6)
    even("COS", "`cos(r) = 1 + r²·P(r²)` for |r| ≤ π/4", mp.cos, 0.786, 7)
    fit_odd("ASIN", "`asin(s) = s + s³·P(s²)` for |s| ≤ 1/2", mp.asin, 0.5, 13)
    fit_odd("ATAN", "`atan(t) = t + t³·P(t²)` for |t| ≤ 1/2", mp.atan, 0.5, 12)

    fit("CBRT", "`∛m = P(m)` for √½ ≤ m ≤ √2", mp.cbrt, (0.7071, 1.4143), 4)
    fit("ERF_NEAR", "`erf(a) = a + a·P(a²)` for |a| ≤ 1", mp.erf, (0, 1), 12, exact=lambda a: a, lowest=1, stride=2)
    fit(
        "ERF_FAR",
        "`erf(1 + t) = 1 - e^P(t)` for 0 ≤ t ≤ 5",
        lambda t: mp.log(mp.erfc(1 + t)),
        (0, 5),
        18,
        # Capped, so that the fit stays near the curve where any value would round to 1.
        unit=lambda t: min(mp.erf(1 + t) / mp.erfc(1 + t), mpf(2) ** 50),
    )
    meaning = "`(1 + 2a)·e^(a²)·erfc(a) = 1 + t·P(2t - 1)` for t = a/(a + 4) and 0 ≤ a ≤ 27.3"
    fit("ERFC", meaning, erfc_excess, (-1, 0.7445), 24, unit=lambda u: 2 / (u + 1))

    split("LN_2_PARTS", "ln(2); a whole number up to 2048 times the first part is exact.", mp.ln2, [42, 53])
    split("LOG10_2_PARTS", "log10(2), split in the same way.", mp.log10(2), [42, 53])
    split("LOG2_E_PARTS", "log2(e) to 106 bits.", 1 / mp.ln2, [53, 53])
    split("LOG10_E_PARTS", "log10(e) to 106 bits.", 1 / mp.ln10, [53, 53])
    split("HALF_PI_PARTS", "π/2 to 159 bits.", mp.pi / 2, [53, 53, 53])
    step = 96
    rows = [array(turn_parts(doublings)) for doublings in range(0, 1024 - 53, step)]
    print(f"\npub const TURN_STEP: i32 = {step};")
    print("\n/// Row `k` is `2^(k·TURN_STEP) / 2π` less the nearest whole number, in five parts.")
    print(f"pub const TURNS: [[f64; 5]; {len(rows)}] = [{', '.join(rows)}];")


def main() -> None:
    print("//! Written by `scripts/coefficients.py`; edit that script, not this file.")
    print("//! Polynomials list their lowest coefficient first.\n")
    print("#![allow(clippy::excessive_precision, clippy::approx_constant)]")

    {"single": single, "double": double}[sys.argv[1]]()


if __name__ == "__main__":
    main()
