#!/usr/bin/env python3
"""Fit a peak to every pixel of a made-up Raman image, with no start, and draw the maps. Needs Matplotlib."""

import argparse
import time

import matplotlib.pyplot as plt
import numpy as np

import exprbench as eb

MODEL = """
fwhm = 2*abs(width)
height/(1 + ((shift - centre)/width)**2) + background
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=200, help="in pixels")
    parser.add_argument("--output", default="spectral_image.png")
    arguments = parser.parse_args()

    # A flake that is strained towards one side, and damaged in a ring.
    rows, columns, _ = np.ogrid[-1 : 1 : arguments.side * 1j, -1 : 1 : arguments.side * 1j, :1]
    radius, shift = np.hypot(rows, columns), np.linspace(500, 540, 80)
    height, centre = 60 + 300 * np.exp(-2 * radius**2), 520 + 1.5 * np.tanh(3 * columns + np.sin(4 * rows))
    width = 1.6 + np.exp(-(((radius - 0.6) / 0.08) ** 2))
    counts = np.random.default_rng(0).poisson(height / (1 + ((shift - centre) / width) ** 2) + 20).astype(np.uint16)

    began = time.perf_counter()
    fits = eb.fit(MODEL, {"shift": shift}, counts, loss="poisson", axis=-1)
    print(f"{fits.message}, in {time.perf_counter() - began:.2f} s")

    maps = {
        "height, counts": fits.parameters["height"],
        "centre, 1/cm": fits.parameters["centre"],
        "its standard error": fits.errors["centre"],
        "full width, 1/cm": fits.derived["fwhm"][0],
    }
    figure, panels = plt.subplots(1, len(maps), figsize=(13, 3), layout="constrained")
    for panel, (title, values) in zip(panels, maps.items(), strict=True):
        figure.colorbar(panel.imshow(np.where(fits.converged, values, np.nan)))
        panel.set(title=title, xticks=[], yticks=[])
    figure.savefig(arguments.output)


if __name__ == "__main__":
    main()
