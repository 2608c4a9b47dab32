"""The findings as one self-contained HTML page."""

import io
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mlam.evaluation.model_ranker import MLAM
from mlam.evaluation.report.comparisons import LARGE_GAIN, MIN_GAIN, BarChart, Findings, LineChart

MLAM_COLOR, BASELINE_COLOR = "#c2410c", "#8aa0b8"
LINE_COLORS = ("#2563eb", "#64748b", "#059669", "#7c3aed", "#ca8a04")
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
}


def render_page(findings: Findings) -> str:
    loader = PackageLoader("mlam.evaluation.report", "")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters.update(svg=_render_svg, format_value=format)
    return environment.get_template("page.html").render(
        findings=findings, min_gain=MIN_GAIN, large_gain=LARGE_GAIN
    )


def _render_svg(chart: BarChart | LineChart) -> Markup:
    with rc_context({**STYLE, "svg.hashsalt": chart.title}):
        height = 1 + 0.26 * len(chart.estimates) if isinstance(chart, BarChart) else 3.4
        figure = Figure(figsize=(6, height), layout="constrained")
        axes = figure.subplots()
        axes.set_title(chart.title)
        if isinstance(chart, BarChart):
            _draw_bars(axes, chart)
        else:
            _draw_lines(axes, chart)
        buffer = io.StringIO()
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type")))
    # Matplotlib has escaped the labels.
    return Markup(buffer.getvalue()[buffer.getvalue().index("<svg") :])


def _draw_bars(axes: Axes, chart: BarChart) -> None:
    names, estimates = list(chart.estimates), chart.estimates.values()
    colors = [MLAM_COLOR if name == MLAM.name else BASELINE_COLOR for name in names]
    axes.barh(names, [estimate.value for estimate in estimates], color=colors, height=0.68)
    for row, estimate in enumerate(estimates):
        axes.plot(estimate.interval, (row, row), color="#0f172a", linewidth=1)
        label_position = (float(np.fmax(estimate.value, estimate.interval[1])), row)
        axes.annotate(
            f"{estimate.value:.3f}", label_position, (4, 0), textcoords="offset points", va="center"
        )
    axes.margins(x=0.14)
    axes.invert_yaxis()
    axes.set(xlabel=chart.value_label)


def _draw_lines(axes: Axes, chart: LineChart) -> None:
    x_labels, colors = list(chart.estimates_by_x), iter(LINE_COLORS)
    for name in chart.estimates_by_x[x_labels[0]]:
        estimates = [by_method[name] for by_method in chart.estimates_by_x.values()]
        color = MLAM_COLOR if name == MLAM.name else next(colors)
        axes.plot(
            x_labels,
            [estimate.value for estimate in estimates],
            "o-",
            color=color,
            label=name,
            ms=3,
        )
        lows, highs = zip(*(estimate.interval for estimate in estimates), strict=True)
        axes.fill_between(x_labels, lows, highs, color=color, alpha=0.13, linewidth=0)
    axes.legend(frameon=False)
    axes.set(xlabel=chart.x_label, ylabel=chart.value_label)
