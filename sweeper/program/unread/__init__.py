"""Which keys of its config a trainer reads: a knob that does nothing gives a flat heatmap."""
