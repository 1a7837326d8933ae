"""The colours of every figure."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_rgb

ACCENT, INK, MUTED, FAINT = "#d1410c", "#1f2933", "#5f6b76", "#c9ced3"
BLUE, ORANGE, GREEN = "#0173b2", "#de8f05", "#029e73"
COLOUR_BLIND = (BLUE, ORANGE, GREEN, "#d55e00", "#cc78bc")
_HUES = "f77189 e68332 bb9832 97a431 50b131 34af84 36ada4 38aabf 3ba3ec a48cf4 e866f4 f668c2"
"""Evenly round the HUSL circle, so all equally light."""


def palette(count: int, ordered: bool = False) -> list[Any]:
    if ordered and count > 2:
        return _picked(colormaps["viridis"], np.linspace(0, 1, count + 2)[1:-1])
    if count <= len(COLOUR_BLIND):
        return list(COLOUR_BLIND[:count])
    if count <= 10:
        return _picked(colormaps["tab10"], np.arange(count))
    hues = [f"#{hue}" for hue in _HUES.split()]
    circle = LinearSegmentedColormap.from_list("hues", [*hues, hues[0]])
    return _picked(circle, np.arange(count) / count)


def _picked(colormap: Colormap, at: np.ndarray) -> list[Any]:
    return [to_rgb(colour) for colour in colormap(at)]


def legible_on(background: Any) -> str:
    """By its relative luminance, as WCAG defines it."""
    rgb = np.array(to_rgb(background))
    linear = np.where(rgb <= 0.03928, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    return INK if linear @ [0.2126, 0.7152, 0.0722] > 0.3 else "white"
