"""Draw a picture as a PDF file."""

from matplotlib.figure import Figure
from matplotlib.patches import Polygon, Rectangle
from matplotlib.patheffects import withStroke

from erasebench.render.figures.canvas import render_figure
from erasebench.render.figures.lettering import FONT_SIZE
from erasebench.render.figures.picture import BAND_COLOUR, INK, Marker, Picture

# At this scale a sheet is as wide as a paper's page of text.
_PIXELS_PER_INCH = 100
_POINTS_PER_PIXEL = 72 / _PIXELS_PER_INCH
_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}
# It fades the lines that pass beneath a label.
_BEHIND_A_LABEL = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0}


def as_pdf(picture: Picture) -> bytes:
    """Return the content of the file."""

    def draw(figure: Figure) -> None:
        """Fill the figure with one pair of hidden axes, whose units are the picture's pixels."""
        figure.set_layout_engine("none")
        figure.set_size_inches(picture.width / _PIXELS_PER_INCH, picture.height / _PIXELS_PER_INCH)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, picture.width), ylim=(picture.height, 0))
        axes.set_axis_off()
        for band in picture.bands:
            left, top, right, bottom = band.box
            axes.add_patch(Rectangle((left, top), right - left, bottom - top, fc=BAND_COLOUR))
        for lines in picture.lines:
            colour, width, dashes = lines.pen
            for path in lines.paths:
                outline = Polygon(path, closed=False, fill=False, edgecolor=colour)
                outline.set_linewidth(width * _POINTS_PER_PIXEL)
                outline.set_linestyle((0, dashes) if dashes else "solid")
                axes.add_patch(outline)
        for marker in picture.markers:
            axes.add_patch(_outline(marker))
        for text in picture.texts:
            axes.text(
                *text.position,
                text.text,
                color=INK,
                fontsize=FONT_SIZE * _POINTS_PER_PIXEL,
                horizontalalignment=_ALIGNMENTS[text.anchor],
                bbox=_BEHIND_A_LABEL if text.is_label else None,
            )

    return render_figure(draw, "pdf")


def _outline(marker: Marker) -> Polygon:
    """Return a marker's shape. A filled one has a white rim, which parts it from those below."""
    colour = marker.look.colour
    if marker.is_hollow:
        return Polygon(marker.corners, facecolor="white", edgecolor=colour, linewidth=0.8)
    rim = withStroke(linewidth=2 * _POINTS_PER_PIXEL, foreground="white")
    return Polygon(marker.corners, facecolor=colour, linewidth=0, path_effects=[rim])
