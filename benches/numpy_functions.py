"""Twenty ordinary NumPy functions, in the styles of public code. `functions.py` times them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

Function = Callable[..., Any]
Arguments = Callable[[int, np.random.Generator], tuple[Any, ...]]


class Case(NamedTuple):
    function: Function
    arguments: Arguments
    # Whether it takes the data and then parameters, as `curve_fit` needs.
    is_model: bool

    def make(self, points: int) -> tuple[Any, ...]:
        return self.arguments(points, np.random.default_rng(0))


CASES: list[Case] = []


def case(arguments: Arguments, is_model: bool = False) -> Callable[[Function], Function]:
    def add(function: Function) -> Function:
        CASES.append(Case(function, arguments, is_model))
        return function

    return add


def side(points: int) -> int:
    return max(4, round(math.sqrt(points)))


def curve(low: float, high: float, *parameters: float) -> Arguments:
    return lambda n, rng: (np.linspace(low, high, n), *parameters)


def columns(*given: Any) -> Arguments:
    """A pair is the range of a random array. Anything else is passed as it is."""
    return lambda n, rng: tuple(rng.uniform(one[0], one[1], n) if isinstance(one, tuple) else one for one in given)


def picture(points: int, rng: np.random.Generator) -> tuple[Any, ...]:
    return (rng.random((side(points), side(points), 3)),)


def mesh(points: int, low: float, high: float) -> Any:
    axis = np.linspace(low, high, side(points))
    return np.meshgrid(axis, axis)


GAS_CONSTANT = 8.314462618
FLOOR = 1e-15


@case(curve(0, 8, 2.5, 0.7, 0.4), is_model=True)
def cooling(t: Any, excess: Any, rate: Any, room: Any) -> Any:
    return room + excess * np.exp(-rate * t)


@case(curve(0, 10, 1.5, 4.0, 0.3, 0.6, 0.2), is_model=True)
def ringdown(t: Any, amp: Any, tau: Any, freq: Any, phase: Any, level: Any) -> Any:
    envelope = amp * np.exp(-t / tau)
    angle = 2 * np.pi * freq * t + phase
    return envelope * np.cos(angle) + level


@case(curve(280, 420, 13.0, 4.2e4), is_model=True)
def arrhenius(T: Any, log_prefactor: Any, barrier: Any) -> Any:
    return np.exp(log_prefactor - barrier / (GAS_CONSTANT * T))


def bell(x: Any, height: Any, middle: Any, width: Any) -> Any:
    return height * np.exp(-0.5 * ((x - middle) / width) ** 2)


@case(curve(0, 12, 3.0, 4.0, 0.8, 1.8, 7.0, 1.1, 0.05, 0.3), is_model=True)
def two_peaks(x: Any, h1: Any, m1: Any, w1: Any, h2: Any, m2: Any, w2: Any, tilt: Any, base: Any) -> Any:
    return bell(x, h1, m1, w1) + bell(x, h2, m2, w2) + tilt * x + base


@case(curve(0.01, 50, 10.0, 2.0, 30.0), is_model=True)
def substrate_inhibition(s: Any, vmax: Any, km: Any, ki: Any) -> Any:
    return vmax * s / (km + s + s**2 / ki)


@case(curve(-5, 7, 4.0, 1.0, 0.9, 2.5), is_model=True)
def fano(energy: Any, scale: Any, resonance: Any, width: Any, q: Any) -> Any:
    half = max(abs(width) / 2, FLOOR)
    reduced = (energy - resonance) / half
    return scale * (q + reduced) ** 2 / (1 + reduced**2) / max(1 + q * q, FLOOR)


@case(curve(-6, 8, 5.0, 1.0, 0.8, 0.5), is_model=True)
def absorption_line(nu: Any, area: Any, nu0: Any, doppler: Any, pressure: Any = None) -> Any:
    if pressure is None:
        pressure = 0.5 * doppler
    if doppler < FLOOR:
        doppler = FLOOR
    w = special.wofz((nu - nu0 + 1j * pressure) / doppler)
    return area / (np.sqrt(np.pi) * doppler) * w.real


@case(curve(0, 30, 9.0, 0.35, 8.0), is_model=True)
def gompertz(t: Any, plateau: Any, rate: Any, inflection: Any) -> Any:
    t = np.asarray(t, dtype=float)
    return plateau * np.exp(-np.exp(-rate * (t - inflection)))


@case(lambda n, rng: (tuple(mesh(n, 0, 20)), 50.0, 9.0, 11.0, 2.0, 3.5, 0.5, 4.0), is_model=True)
def tilted_spot(xy: Any, peak: Any, cx: Any, cy: Any, major: Any, minor: Any, angle: Any, sky: Any) -> Any:
    x, y = xy
    dx = x - float(cx)
    dy = y - float(cy)
    along = dx * np.cos(angle) + dy * np.sin(angle)
    across = dy * np.cos(angle) - dx * np.sin(angle)
    image = sky + peak * np.exp(-0.5 * ((along / major) ** 2 + (across / minor) ** 2))
    return image.ravel()


@case(curve(-4, 6, 1.0, 1.3, 0.04), is_model=True)
def psychometric(stimulus: Any, threshold: Any, spread: Any, lapse: Any) -> Any:
    return 0.5 + (0.5 - lapse) * stats.norm.cdf(stimulus, loc=threshold, scale=spread)


@case(columns((-80, 80), (-180, 180), (-80, 80), (-180, 180)))
def range_and_bearing(lat_a: Any, lon_a: Any, lat_b: Any, lon_b: Any) -> Any:
    a, b = np.radians(lat_a), np.radians(lat_b)
    step = np.radians(lon_b - lon_a)
    east = np.cos(b) * np.sin(step)
    north = np.cos(a) * np.sin(b) - np.sin(a) * np.cos(b) * np.cos(step)
    up = np.sin(a) * np.sin(b) + np.cos(a) * np.cos(b) * np.cos(step)
    return 6371.0 * np.arctan2(np.hypot(east, north), up), np.degrees(np.arctan2(east, north)) % 360


@case(columns((50, 150), (60, 140), (0.1, 3), 0.03, 0.25, "put"))
def european_option(spot: Any, strike: Any, years: Any, rate: Any, volatility: Any, kind: Any = "call") -> Any:
    if volatility <= 0:
        raise ValueError("the volatility must be positive")
    spread = volatility * np.sqrt(years)
    owed = strike * np.exp(-rate * years)
    d = np.log(spot / owed) / spread + spread / 2
    if kind == "call":
        return spot * special.ndtr(d) - owed * special.ndtr(d - spread)
    return owed * special.ndtr(spread - d) - spot * special.ndtr(-d)


def magnus(celsius: Any, b: Any, c: Any) -> Any:
    return 611.2 * np.exp(b * celsius / (c + celsius))


@case(columns((-35, 40), (0, 105), (6e4, 1.03e5)))
def specific_humidity(celsius: Any, percent: Any, pascal: Any, surface: Any = "auto") -> Any:
    celsius, percent, pascal = map(np.asanyarray, (celsius, percent, pascal))
    saturated = magnus(celsius, 17.62, 243.12)
    if surface.lower() == "auto":
        saturated = np.where(celsius < 0, magnus(celsius, 22.46, 272.62), saturated)
    elif surface.lower() != "water":
        raise ValueError(f"unknown surface {surface!r}")
    vapour = np.clip(percent, 0, 100) / 100 * saturated
    q = 0.622 * vapour / (pascal - 0.378 * vapour)
    return q.item() if q.ndim == 0 else q


TURBINE: dict[str, Any] = {"area": 5027.0, "rated": 2.0e6, "cut_in": 3.0, "cut_out": 25.0, "cp": [-0.0045, 0.075, 0.14]}


@case(columns((0, 30), (1.1, 1.3), TURBINE, 0.08))
def turbine_output(wind: Any, density: Any, turbine: Any, wake_loss: Any = None) -> Any:
    flux = 0.5 * density * turbine["area"] * wind**3
    power = flux * np.maximum(np.polyval(turbine["cp"], wind), 0.05)
    if wake_loss is not None:
        power *= 1 - wake_loss
    running = (wind >= turbine["cut_in"]) & (wind <= turbine["cut_out"])
    power = np.where(running, np.minimum(power, turbine["rated"]), 0.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return {"power": power, "efficiency": power / flux}


@case(columns((200, 20_000), 1e-4))
def friction_factor(reynolds: Any, roughness: Any) -> Any:
    reynolds = np.atleast_1d(reynolds)
    if np.any(reynolds <= 0):
        raise ValueError("Reynolds numbers must be positive")
    f = np.zeros_like(reynolds)
    laminar = reynolds < 2300
    f[laminar] = 64 / reynolds[laminar]
    if not laminar.all():
        f[~laminar] = (1.8 * np.log10((roughness / 3.7) ** 1.11 + 6.9 / reynolds[~laminar])) ** -2
    return f


@case(lambda n, rng: (np.linspace(0, 0.6, n), 40.0, 2.5))
def rod_scattering(q: Any, radius: Any, contrast: Any) -> Any:
    if isinstance(q, (int, float)):
        q = np.array([q], dtype=float)
    u = q * radius
    amplitude = np.ones(u.shape)
    away = u > 1e-8
    inside = u[away]
    amplitude[away] = 2 * special.j1(inside) / inside
    amplitude *= contrast * np.pi * radius**2
    return amplitude**2


SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


@case(picture)
def chromaticity(image: Any) -> Any:
    light = np.asarray(image).copy()
    if light.shape[-1] != 3:
        raise ValueError("three channels are needed")
    dark = light <= 0.04045
    light[dark] = light[dark] / 12.92
    light[~dark] = ((light[~dark] + 0.055) / 1.055) ** 2.4
    xyz = light @ SRGB_TO_XYZ.T
    total = xyz[..., 0] + xyz[..., 1] + xyz[..., 2] + 1e-12
    return np.stack([xyz[..., 0] / total, xyz[..., 1] / total, xyz[..., 1]], axis=-1)


@case(columns((0, 5), 0.8))
def thermal_average(energies: Any, kT: Any) -> Any:
    weights = np.exp(-(energies - energies.min()) / kT)
    weights /= weights.sum()
    return weights, np.sum(weights * energies)


@case(lambda n, rng: (rng.random((side(n), side(n))), 0.2, 0.05, 4))
def spread_and_grow(u: Any, diffusion: Any, growth: Any, steps: Any) -> Any:
    for _ in range(steps):
        here = u[1:-1, 1:-1]
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        u[1:-1, 1:-1] = here + diffusion * (around - 4 * here) + growth * here * (1 - here)
    return u


LAYER_BASE = np.array([0.0, 11e3, 20e3, 32e3, 47e3])
LAYER_KELVIN = np.array([288.15, 216.65, 216.65, 228.65, 270.65])
LAYER_LAPSE = np.array([-6.5e-3, 0.0, 1e-3, 2.8e-3, 0.0])


@case(columns((-200, 50e3), (100, 600)))
def mach_number(altitude: Any, speed: Any) -> Any:
    layer = np.clip(np.searchsorted(LAYER_BASE, altitude, side="right") - 1, 0, 4)
    kelvin = LAYER_KELVIN[layer] + LAYER_LAPSE[layer] * (altitude - LAYER_BASE[layer])
    return speed / np.sqrt(1.4 * 287.05 * kelvin)
