"""Derive the special functions' approximations, each with the fewest terms that reach its precision.

python3 scripts/special_coefficients.py | rustfmt > src/math/special/coefficients.rs

They are least squares of the relative error on Chebyshev's nodes, which is within a bit of the best.
"""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import mpmath as mp
from mpmath import mpf

mp.mp.prec = 500
NODES = [mp.sin(mp.pi * (index + 0.5) / 300) ** 2 for index in range(150)]
Curve = Callable[[mpf], mpf]


class Precision(NamedTuple):
    bits: int
    # The largest value of the inverse error function, at the smallest complement.
    farthest: float
    # The exponent of two that a polynomial's value may have.
    room: int


PRECISIONS = Precision(24, 10.2, 100), Precision(53, 27.3, 1000)


class Point(NamedTuple):
    x: mpf
    y: mpf
    # What its error is relative to.
    unit: mpf


def sampled(curve: Curve, xs: list[mpf], unit: Curve | None = None) -> list[Point]:
    return [Point(x, y := curve(x), unit(x) if unit else y) for x in xs]


def between(low: float, high: float) -> list[mpf]:
    return [low + (high - low) * node for node in NODES]


def half_line(middle: float) -> list[mpf]:
    return [middle * node / (1 - node) for node in NODES]


def value(terms: list[mpf], x: mpf) -> mpf:
    return mp.polyval(terms[::-1], x)


def fitted(points: list[Point], top_degree: int, bottom_degree: int) -> tuple[list[mpf], list[mpf]]:
    """Each round solves `top - y·bottom = 0`, weighted by the last round's bottom (Sanathanan and Koerner)."""
    bottom = [mp.binomial(bottom_degree, power) for power in range(bottom_degree + 1)]
    for _ in range(4 if bottom_degree else 1):
        weights = [1 / (unit * value(bottom, x)) for x, _, unit in points]
        weighted = list(zip(points, weights, strict=True))
        columns = [[w * x**power for (x, _, _), w in weighted] for power in range(top_degree + 1)]
        wanted, *rest = ([-w * y * x**power for (x, y, _), w in weighted] for power in range(bottom_degree + 1))
        columns += rest
        normal = mp.matrix([[mp.fdot(a, b) for b in columns] for a in columns])
        solution = list(mp.lu_solve(normal, mp.matrix([-mp.fdot(column, wanted) for column in columns])))
        top, bottom = solution[: top_degree + 1], [mpf(1), *solution[top_degree + 1 :]]
    return top, bottom


def shortest(points: list[Point], precision: Precision, is_rational: bool) -> tuple[list[mpf], list[mpf]]:
    for degree in count(precision.bits // 12):
        top, bottom = fitted(points, degree, degree * is_rational)
        error = max(abs((value(top, x) / value(bottom, x) - y) / unit) for x, y, unit in points)
        if error < 2 * mpf(2) ** -precision.bits:
            return top, bottom
    raise AssertionError


def literals(terms: list[mpf], precision: Precision) -> str:
    with mp.workprec(precision.bits):
        return "&[" + ", ".join(f"{float(+term):.{8 if precision.bits == 24 else 16}e}" for term in terms) + "]"


def both(lists: list[list[mpf]]) -> str:
    return f"Polynomial([{', '.join(map(literals, lists, PRECISIONS))}])"


def polynomial(name: str, meaning: str, points: list[Point]) -> None:
    terms = [shortest(points, precision, False)[0] for precision in PRECISIONS]
    print(f"\n/// {meaning}.\npub const {name}: Polynomial = {both(terms)};")


def rational(name: str, meaning: str, points: Callable[[Precision], list[Point]], end: float | None = None) -> None:
    """Without an end it levels off, and is held at its value from 2^bits on."""
    tops, bottoms, ends = [], [], []
    for precision in PRECISIONS:
        top, bottom = shortest(points(precision), precision, True)
        ends.append(float(end or 2**precision.bits))
        # A value of exactly 1 at zero must survive the fit.
        top[0] = mpf(1) if abs(top[0] - 1) < 4 * mpf(2) ** -precision.bits else top[0]
        scale = mpf(2) ** min(0, precision.room - (len(top) - 1) * int(mp.log(ends[-1], 2)))
        tops.append([term * scale for term in top])
        bottoms.append([term * scale for term in bottom])
    fields = f"top: {both(tops)}, bottom: {both(bottoms)}, ends: {ends}"
    print(f"\n/// {meaning}.\npub const {name}: Rational = Rational {{ {fields} }};")


def gammas() -> None:
    def stirling(x: mpf) -> mpf:
        return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x

    def relative(curve: Curve, xs: list[mpf]) -> Callable[[Precision], list[Point]]:
        return lambda _: sampled(curve, xs)

    points = sampled(lambda z: mp.sinpi(mp.sqrt(z)) / mp.sqrt(z), between(0, 0.25))
    polynomial("SIN_PI", "`sin(πr) = r·P(r²)` for |r| ≤ 1/2", points)
    near = relative(lambda u: mp.loggamma(1 + u) / (u * (u - 1)), between(0, 7))
    rational("LOG_GAMMA", "`ln Γ(1 + u) = u·(u - 1)·R(u)` for 0 ≤ u ≤ 7", near, 7)
    points = sampled(lambda v: (stirling(v**-0.5) - mp.log(2 * mp.pi) / 2) * v**-0.5, between(0, 1 / 64), lambda _: 8)
    polynomial("STIRLING", "`ln Γ(x) = (x - ½)·ln x - x + ln √(2π) + P(1/x²)/x` for x ≥ 8", points)
    scaled = relative(lambda y: mp.exp(stirling(y)), [1 / t for t in between(1 / 200, 1)])
    rational("GAMMA", "`Γ(y) = y^(y - ½)·e^(-y)·R(y)` for 1 ≤ y ≤ 200", scaled, 200)
    excess = relative(lambda x: x * (mp.log(x + 0.5) - mp.digamma(x)), half_line(1))
    rational("DIGAMMA", "`ψ(x) = ln(x + ½) - R(x)/x` for x ≥ 0", excess)
    tail = relative(lambda x: (x + 0.5) * mp.polygamma(1, x + 1), half_line(1))
    rational("TRIGAMMA", "`ψ′(1 + x) = R(x)/(x + ½)` for x ≥ 0", tail)


def normal_distribution() -> None:
    def inverse(ys: list[mpf], variable: Curve) -> list[Point]:
        return [Point(variable(-mp.log(mp.erfc(y) * (1 + mp.erf(y)))), y / mp.erf(y), y / mp.erf(y)) for y in ys]

    def tail(precision: Precision) -> list[Point]:
        return inverse([1 / t for t in between(1 / precision.farthest, 1 / 1.835)], lambda w: mp.sqrt(w) - 2)

    middle = inverse([mp.sqrt(square) for square in between(0, 1.85**2)], lambda w: w)
    rational("ERFINV_MIDDLE", "`erfinv(x) = x·R(w)` for w = -ln(1 - x²) ≤ 4", lambda _: middle, 4)
    rational("ERFINV_TAIL", "`erfinv(x) = x·R(√w - 2)` beyond", tail, 26)
    points = sampled(lambda x: (x + 1) * mp.exp(x * x) * mp.erfc(x), half_line(2))
    rational("ERFCX", "`erfcx(x) = R(x)/(x + 1)` for x ≥ 0", lambda _: points)


def bessel(order: int) -> None:
    def near(u: mpf) -> mpf:
        x = mp.sqrt(32 * (u + 1))
        return (mp.besselj(order, x) / x**order - 1 / mpf(1 + order)) / x**2

    def waves(v: mpf) -> tuple[mpf, mpf]:
        x = v**-0.5
        with mp.workprec(150):
            wave = mp.hankel1(order, x) * mp.expj(mp.pi * (2 * order + 1) / 4 - x) * mp.sqrt(x / 2)
        return wave.real, wave.imag * x

    power = "x·" * order
    meaning = f"`J{order}(x) = {power}({'½' if order else 1} + x²·P(x²/32 - 1))` for |x| ≤ 8"
    polynomial(f"J{order}_NEAR", meaning, sampled(near, between(-1, 1), lambda _: mpf(8) ** -(2 + order)))
    meaning = f"`J{order}(x) = √(2/x)·(P(1/x²)·cos χ - Q(1/x²)/x·sin χ)` for χ = x - {'3' * order}π/4 and x ≥ 8"
    polynomial(f"J{order}_P", meaning, sampled(lambda v: waves(v)[0], between(0, 1 / 64)))
    polynomial(f"J{order}_Q", "Its `Q`", sampled(lambda v: waves(v)[1], between(0, 1 / 64), lambda _: 4))

    points = sampled(lambda x: mp.besseli(order, x) * mp.exp(-x) * mp.sqrt(1 + x) * (1 + 1 / x) ** order, half_line(5))
    rational(f"I{order}", f"`e^(-x)·I{order}(x) = {'x/(1 + x)·' * order}R(x)/√(1 + x)` for x ≥ 0", lambda _: points)


def main() -> None:
    print("//! Written by `scripts/special_coefficients.py`; edit that script, not this file.\n")
    print("#![allow(clippy::excessive_precision, clippy::approx_constant)]\n\nuse super::{Polynomial, Rational};")
    gammas()
    normal_distribution()
    bessel(0)
    bessel(1)
    weights = literals([mp.exp(-(mpf(k) ** 2) / 16) / mp.pi / (1 if k else 2) for k in range(24)], PRECISIONS[1])
    print(f"\n/// `e^(-t²)/π` at each quarter, and half of that at 0.\npub const GAUSSIAN: &[f64] = {weights};")


if __name__ == "__main__":
    main()
