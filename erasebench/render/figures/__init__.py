"""Results as figures.

A `Plot` says what a figure shows, in the data's own units. `layout.py` turns it into a `Picture` of
lines, markers and texts, in pixels. `templates/plots.html` writes that as SVG, and `pdf.py` as PDF.

Only `pdf.py`, `canvas.py` and `neighbour_map.py` need the `plots` extra.
"""
