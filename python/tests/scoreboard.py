"""How often a fit with no start reaches the minimum that the true parameters lead to.

Run it as `python python/tests/scoreboard.py [TRIES [FIRST_SEED [WORD]]]`. The tests run it with fewer tries.
"""

import sys
import time
import warnings
from typing import NamedTuple

import numpy as np

import exprbench as eb


class Problem(NamedTuple):
    model: str
    data: dict
    truth: dict
    # The noise's standard deviation, or a share of the model's size in each row, or neither for counts.
    noise: float = 0
    share: float = 0


def between(random, low, high):
    """With an even chance for each order of magnitude."""
    return np.exp(random.uniform(np.log(low), np.log(high)))


def axis(random, rows):
    """From zero, in any unit."""
    return np.linspace(0, between(random, 1e-6, 1e6), rows)


def decay(random):
    x, a = axis(random, 60), between(random, 1e-6, 1e6)
    truth = dict(a=a, tau=x[-1] * between(random, 0.05, 0.5), c=a * random.uniform(-1, 3))
    return Problem("a*exp(-x/tau) + c", {"x": x}, truth, 0.02 * a)


def two_lifetimes(random):
    x = axis(random, 256)
    fast = x[-1] * between(random, 0.01, 0.05)
    truth = dict(a1=between(random, 500, 5e3), t1=fast, a2=between(random, 300, 2e3), t2=fast * random.uniform(3, 8))
    return Problem("a1*exp(-x/t1) + a2*exp(-x/t2) + c", {"x": x}, truth | {"c": between(random, 0.5, 20)})


def dose_response(random):
    x = np.repeat(np.logspace(-10, -4, 12), 2)
    truth = dict(low=random.uniform(0, 10), high=random.uniform(80, 120), K=between(random, 1e-8, 1e-6))
    return Problem("low + (high - low)/(1 + (K/x)**h)", {"x": x}, truth | {"h": random.uniform(0.6, 3)}, 3)


def step(random):
    x = 1_900 + np.arange(120.0)
    truth = dict(a=between(random, 1, 1e6), m=random.uniform(1_930, 1_990), k=between(random, 0.08, 1), c=0.2)
    return Problem("a/(1 + exp(-k*(x - m))) + c", {"x": x}, truth, 0.02 * truth["a"])


def power_law(random):
    x = np.geomspace(1, 1e3, 40) * between(random, 1e-3, 1e3)
    truth = dict(a=between(random, 1e-3, 1e3), n=random.uniform(0.2, 1.5), k=x[-1] * between(random, 0.2, 1))
    return Problem("a*x**-n*exp(-x/k)", {"x": x}, truth, share=0.03)


def peaks(count, shape, rows=400):
    def family(random):
        x, gaps = np.linspace(400, 700, rows), 0
        while np.min(gaps) < 25:
            centres = np.sort(random.uniform(420, 680, count))
            gaps = np.diff(centres, append=np.inf)
        truth, terms = {"c": 20}, []
        for peak, centre in enumerate(centres, 1):
            truth |= {f"a{peak}": random.uniform(25, 100), f"m{peak}": centre, f"s{peak}": random.uniform(2, 10)}
            terms.append(shape.replace("#", str(peak)))
        return Problem(" + ".join([*terms, "c"]), {"x": x}, truth, 2)

    return family


GAUSSIAN, LORENTZIAN = "a#*exp(-(x - m#)**2/(2*s#**2))", "a#/(1 + ((x - m#)/s#)**2)"


def narrow_peak(random):
    x = np.arange(random.choice([2_048.0, 4_096, 16_384]))
    truth = dict(a=100, m=random.uniform(0.05, 0.95) * x.size, s=random.uniform(1, 4), b=20 / x.size, c=10)
    return Problem("a*exp(-(x - m)**2/(2*s**2)) + b*x + c", {"x": x}, truth, 1)


def spot(random):
    grid = {"x": np.arange(32.0), "y": np.arange(28.0)[:, None]}
    truth = dict(a=500, u=random.uniform(5, 27), v=random.uniform(5, 23), c=100)
    widths = dict(sx=random.uniform(1, 4), sy=random.uniform(1, 4))
    return Problem("a*exp(-(x - u)**2/(2*sx**2) - (y - v)**2/(2*sy**2)) + c", grid, truth | widths, 20)


def ringing(random):
    x = axis(random, 300)
    truth = dict(a=3, tau=x[-1] * between(random, 0.1, 1), f=between(random, 3, 100) / x[-1], p=random.uniform(-3, 3))
    return Problem("a*exp(-x/tau)*cos(2*pi*f*x + p) + c", {"x": x}, truth | {"c": 1}, 0.1)


def two_waves(random):
    x, slow = axis(random, 400), between(random, 2, 40)
    truth = dict(a1=random.uniform(0.3, 2), w1=2 * np.pi * slow / x[-1], p1=random.uniform(-3, 3))
    truth |= dict(a2=random.uniform(0.3, 2), w2=2 * np.pi * (slow + between(random, 2, 120)) / x[-1], p2=1)
    return Problem("a1*sin(w1*x + p1) + a2*sin(w2*x + p2)", {"x": x}, truth, 0.2)


def uneven_wave(random):
    x = random.choice([0, 2_459_000]) + np.sort(random.uniform(0, 300, random.integers(60, 200)))
    truth = dict(a=1, P=between(random, 0.3, 10), p=random.uniform(-3, 3), c=12)
    return Problem("a*sin(2*pi*x/P + p) + c", {"x": x}, truth, between(random, 0.03, 0.3))


def correlation(random):
    model = "(1 + T*exp(-x/fast))/(N*(1 + x/slow)*sqrt(1 + x/(25*slow))) + c"
    truth = dict(N=random.uniform(1, 20), slow=between(random, 1e-4, 1e-2), T=0.3, fast=5e-6, c=1)
    return Problem(model, {"x": np.geomspace(1e-6, 1, 100)}, truth, 1e-3)


OMEGA = {"w": 2 * np.pi * np.geomspace(1e-2, 1e5, 50)}


def two_arcs(random):
    first, second, fast = between(random, 10, 1e5), between(random, 0.3, 10), between(random, 1e-5, 1e-3)
    truth = dict(R0=first * between(random, 0.02, 0.5), R1=first, C1=fast / first, R2=first * second)
    truth["C2"] = fast * between(random, 30, 1e3) / truth["R2"]
    return Problem("R0 + R1/(1 + 1j*w*R1*C1) + R2/(1 + 1j*w*R2*C2)", OMEGA, truth, share=0.005)


def coating(random):
    truth = dict(R0=200, Q1=1e-10, R1=5e7, R2=2e9, Q2=3e-9)
    truth = {name: value * between(random, 0.3, 3) for name, value in truth.items()}
    truth |= dict(n1=random.uniform(0.85, 1), n2=random.uniform(0.7, 0.95))
    return Problem("R0 + 1/(Q1*(1j*w)**n1 + 1/(R1 + 1/(1/R2 + Q2*(1j*w)**n2)))", OMEGA, truth, share=0.005)


def resonator(random):
    model = "a*exp(1j*p)*exp(-2j*pi*(f - 5.1e9)*tau)*(1 - Ql/Qc/(1 + 2j*Ql*(f/fr - 1)))"
    truth = dict(a=0.5, p=random.uniform(-3, 3), tau=between(random, 2e-8, 2e-7), Ql=between(random, 1e4, 1e5))
    truth |= dict(Qc=truth["Ql"] * random.uniform(1.2, 4), fr=5.1e9 + random.uniform(-5e5, 5e5))
    return Problem(model, {"f": np.linspace(5.099e9, 5.101e9, 201)}, truth, 2e-3)


FAMILIES = {
    "decay": decay,
    "two lifetimes, of counts": two_lifetimes,
    "dose and response": dose_response,
    "logistic step": step,
    "fluorescence correlation": correlation,
    "power law with a cut-off": power_law,
    **{f"{count} Gaussian peaks": peaks(count, GAUSSIAN) for count in (2, 3, 5)},
    "4 Lorentzian peaks": peaks(4, LORENTZIAN, 1_000),
    "narrow peak": narrow_peak,
    "spot in an image": spot,
    "damped wave": ringing,
    "two waves": two_waves,
    "wave in uneven samples": uneven_wave,
    "two arcs of an impedance": two_arcs,
    "coating's impedance": coating,
    "resonator behind a delay": resonator,
}


def measured(problem, random):
    """The target, and the options of its fit."""
    clean = eval(problem.model, vars(np) | problem.data | problem.truth)
    if not problem.noise and not problem.share:
        return random.poisson(clean), {"loss": "poisson"}
    noise = random.normal(size=clean.shape) + (1j * random.normal(size=clean.shape) if np.iscomplexobj(clean) else 0)
    sigma = problem.noise or problem.share * abs(clean)
    return clean + sigma * noise, {"sigma": sigma} if problem.share else {}


def attempt(family, seed):
    """Whether the fit is within a standard error of the best, whether it says that it is in doubt, and its seconds."""
    random = np.random.default_rng(seed)
    problem = family(random)
    target, options = measured(problem, random)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", eb.FitWarning)
        best = eb.fit(problem.model, problem.data, target, problem.truth, **options)
        began = time.process_time()
        fit = eb.fit(problem.model, problem.data, target, **options)
        seconds = time.process_time() - began
    is_solved = fit.chi2 <= best.chi2 * (1 + 1 / best.dof) and fit.converged >= best.converged
    return is_solved, fit.message != "it converged", seconds


def main(tries=200, first_seed=0, word=""):
    print("| Family | Solved | Missed with no warning | Solved, but warned | Median ms | Most ms |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, family in FAMILIES.items():
        if word in name:
            seeds = range(int(first_seed), int(first_seed) + int(tries))
            solved, warned, seconds = map(np.array, zip(*(attempt(family, seed) for seed in seeds), strict=True))
            counts = f"{solved.mean():.1%} | {np.sum(~solved & ~warned)} | {np.sum(solved & warned)}"
            print(f"| {name} | {counts} | {1e3 * np.median(seconds):.1f} | {1e3 * seconds.max():.0f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
