"""Every figure takes its colours from here."""

from typing import Any

import seaborn as sns

ACCENT, INK, MUTED, FAINT = "#d1410c", "#1f2933", "#5f6b76", "#c9ced3"
BLUE, ORANGE, GREEN = "#0173b2", "#de8f05", "#029e73"


def palette(count: int, ordered: bool = False) -> list[Any]:
    if ordered and count > 2:
        return sns.color_palette("viridis", count)
    # The colour-blind palette repeats its hues after the fifth.
    return sns.color_palette(
        "colorblind" if count <= 5 else "tab10" if count <= 10 else "husl", count
    )


def legible_on(background: Any) -> str:
    return INK if sns.utils.relative_luminance(background) > 0.3 else "white"
