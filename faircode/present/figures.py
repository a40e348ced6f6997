"""Charts as matplotlib figures."""

from collections.abc import Sequence
from io import BytesIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from faircode.present.charts import Area, Box, Chart, Dot, Line, Mark
from faircode.present.wording import printable, shortened

_ACROSS = 3


class NotebookFigure(Figure):
    """Shows itself in a notebook, so pyplot's global state is not needed."""

    def _repr_png_(self) -> bytes:
        picture = BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def figure(panels: Sequence[tuple[str, Sequence[Chart]]]) -> Figure:
    """Each title's charts start on a row of their own."""
    across = min(_ACROSS, max(len(charts) for _, charts in panels))
    rows = []
    for title, charts in panels:
        for start in range(0, len(charts), across):
            rows.append((title if start == 0 else "", charts[start : start + across]))
    heights = [_height(charts[0]) for _, charts in rows]
    drawn = NotebookFigure((1.5 + 3.2 * across, sum(heights)), layout="constrained")
    grid = drawn.add_gridspec(len(rows), across, height_ratios=heights)
    for row, (title, charts) in enumerate(rows):
        for column, chart in enumerate(charts):
            axes = drawn.add_subplot(grid[row, column])
            _draw(axes, chart)
            if column and chart.y.names:
                axes.tick_params(labelleft=False)
            if not column:
                axes.set_title(_name(title, 60), loc="left", weight="bold", parse_math=False)
    return drawn


def _height(chart: Chart) -> float:
    """In inches. A chart with a row for each name grows with them."""
    names = len(chart.y.names)
    return 0.9 + (0.28 * names if names else 2.4)


def _name(text: str, longest: int = 30) -> str:
    return shortened(printable(text), longest)


def _draw(axes: Axes, chart: Chart) -> None:
    axes.set_xscale("log" if chart.x.is_log else "linear")
    for axis, scale in ((axes.xaxis, chart.x), (axes.yaxis, chart.y)):
        places, labels = zip(*scale.ticks(), strict=True)
        axis.set_ticks(places, [_name(label) for label in labels], parse_math=False)
        axis.set_label_text(scale.title, parse_math=False)
    for mark in chart.marks:
        _mark(axes, mark)
    axes.set(xlim=(chart.x.low, chart.x.high), ylim=(chart.y.low, chart.y.high))
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    keyed = [line for line in axes.lines if line.get_gid()]
    if keyed:
        names = [_name(str(line.get_gid())) for line in keyed]
        for text in axes.legend(keyed, names, fontsize="x-small", frameon=False).get_texts():
            text.set_parse_math(False)


def _mark(axes: Axes, mark: Mark) -> None:
    if isinstance(mark, Line):
        x = [across for across, _ in mark.points]
        y = [up for _, up in mark.points]
        dashes = (0, tuple(mark.dash)) if mark.dash else "-"
        axes.plot(x, y, color=mark.colour, lw=mark.width, ls=dashes, gid=mark.label)
    elif isinstance(mark, Box):
        width = mark.opposite[0] - mark.corner[0]
        height = mark.opposite[1] - mark.corner[1]
        axes.add_patch(Rectangle(mark.corner, width, height, color=mark.colour, linewidth=0))
    elif isinstance(mark, Area):
        axes.fill(*zip(*mark.outline, strict=True), color=mark.colour, linewidth=0)
    elif isinstance(mark, Dot):
        fill = "white" if mark.shape == "ring" else mark.colour
        shape = "D" if mark.shape == "diamond" else "o"
        axes.plot(*mark.at, marker=shape, markersize=5, color=mark.colour, markerfacecolor=fill)
    else:
        axes.annotate(mark.text, mark.at, color=mark.colour, ha="center", va="center")
