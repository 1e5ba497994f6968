"""Charts as SVG. The browser sets the text, so labels may be in any script."""

import math
from collections.abc import Iterator
from html import escape
from textwrap import wrap

from localgem.kit.formatting import shorten
from localgem.kit.language import number

from .charts import COLOURS, Chart
from .outline import width

WIDTH, HEIGHT, MARGIN = 720, 340, 14
# The room that one letter of a label takes.
LETTER = 7.6
# How many letters make a line of a label beside a bar.
LABEL = 34


def chart_html(chart: Chart) -> str:
    names = [name for name, _ in chart.series]
    if chart.kind == "pie":
        height, shapes = HEIGHT, _pie(chart)
    elif chart.kind == "bar" and _crowded(chart):
        height = len(chart.labels) * (20 + 16 * len(names)) + MARGIN
        shapes = _bars(chart, height)
    else:
        height, shapes = HEIGHT, _plot(chart)
    legend = "".join(
        f'<bdi><b style="color:#{colour}">■</b> {escape(name)}</bdi> '
        for name, colour in zip(names, COLOURS, strict=False)
        if len(names) > 1
    )
    return (
        f'<figure class="chart"><h4 dir="auto">{escape(chart.heading)}</h4>'
        f'<svg viewBox="0 0 {WIDTH} {height}" font-size="14" fill="#333">{"".join(shapes)}</svg>'
        f"<figcaption>{legend}</figcaption></figure>"
    )


def _letters(text: str) -> float:
    """Its width in usual letters. Capitals are wider, and a bank writes in nothing else."""
    return width(text) + sum(0.3 * letter.isupper() + 0.45 * (letter in "MWmw") for letter in text)


def _widest(labels: list[str]) -> float:
    """The room that a label under the axis needs, with a gap."""
    return max(map(_letters, labels)) * LETTER + 8


def _crowded(chart: Chart) -> bool:
    """Whether upright bars would leave no room for their labels."""
    return _widest(chart.labels) > (WIDTH - 80) / len(chart.labels)


def _plot(chart: Chart) -> Iterator[str]:
    ticks = _ticks(chart)
    places = max(0, -math.floor(math.log10(ticks[1] - ticks[0]) + 1e-9))
    left = max(len(chart.figure(tick, places)) for tick in ticks) * LETTER + MARGIN
    slot = (WIDTH - left - 2 * MARGIN) / len(chart.labels)

    def y(value: float) -> float:
        return 24 + (HEIGHT - 56) * (ticks[-1] - value) / (ticks[-1] - ticks[0])

    for tick in ticks:
        yield f'<path d="M{left} {y(tick)}H{WIDTH}" stroke="{"#e3e6ea" if tick else "#888"}"/>'
        yield _text(left - 8, y(tick), chart.figure(tick, places), "end")
    labels = [shorten(label, 20) for label in chart.labels]
    every = math.ceil(_widest(labels) / slot) if chart.kind == "line" else 1
    for index in range(0, len(labels), every):
        yield _text(left + slot * (index + 0.5), HEIGHT - 14, labels[index])
    bar = min(slot * 0.72 / len(chart.series), 90)
    for place, (_, values) in enumerate(chart.series):
        colour = f"#{COLOURS[place]}"
        points = [(left + slot * (i + 0.5), v) for i, v in enumerate(values) if v is not None]
        if chart.kind == "line":
            line = " ".join(f"{x:.1f},{y(value):.1f}" for x, value in points)
            yield f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2.5"/>'
        for x, value in points:
            if chart.kind == "bar":
                x += bar * (place - len(chart.series) / 2)
                yield f'<path d="M{x} {y(0)}V{y(value)}h{bar - 2}V{y(0)}" fill="{colour}"/>'
                if len(chart.figure(value)) * LETTER < (bar if len(chart.series) > 1 else slot):
                    yield _text(x + bar / 2, y(max(value, 0)) - 11, chart.figure(value))
            elif slot > 12:
                yield f'<circle cx="{x}" cy="{y(value)}" r="3.5" fill="{colour}"/>'


def _bars(chart: Chart, height: float) -> Iterator[str]:
    labels, values = chart.labels, chart.values
    low, high = min(0, *values), max(0, *values)
    left = min(max(map(_letters, labels)), LABEL) * LETTER + MARGIN
    room = WIDTH - left - max(len(chart.figure(value)) for value in values) * LETTER - MARGIN
    scale, slot = room / (high - low or 1), (height - MARGIN) / len(labels)
    zero = left - low * scale
    for index, label in enumerate(labels):
        yield _label(left - 8, slot * (index + 0.5), label, LABEL, "end")
        for place, (_, series) in enumerate(chart.series):
            if (value := series[index]) is not None:
                top = slot * index + 10 + 16 * place
                shape = f"M{zero} {top}h{value * scale}v16H{zero}"
                yield f'<path d="{shape}" fill="#{COLOURS[place]}"/>'
                yield _text(zero + max(value, 0) * scale + 6, top + 8, chart.figure(value), "start")


def _pie(chart: Chart) -> Iterator[str]:
    values = [value or 0 for value in chart.series[0][1]]
    is_shares = chart.unit == "%" and abs(sum(values) - 100) < 2
    step = min(36, HEIGHT / len(values))
    done, top = 0.0, (HEIGHT - step * (len(values) - 1)) / 2
    for index, (label, value) in enumerate(zip(chart.labels, values, strict=True)):
        share, colour, y = value / sum(values), f"#{COLOURS[index]}", top + step * index
        # A slice is a dash of a thick ring, which unlike an arc can also be the whole circle.
        yield (
            f'<circle r="110" transform="translate(165 170) rotate({done * 360 - 90})" fill="none" '
            f'stroke="{colour}" stroke-width="80" stroke-dasharray="{share * 220 * math.pi} 700"/>'
            f'<path d="M340 {y - 7}h14v14h-14" fill="{colour}"/>'
        )
        yield _label(362, y, label, 34 if is_shares else 26, "start")
        yield _text(WIDTH - (4 if is_shares else 62), y, chart.figure(value), "end")
        yield "" if is_shares else _text(WIDTH - 4, y, number(share, ".1%"), "end")
        done += share


def _ticks(chart: Chart) -> list[float]:
    """Round numbers that span the data. Bars always start at zero."""
    values = [*chart.values]
    if chart.kind == "bar" or min(values) == max(values):
        values.append(0)
    rough = (max(values) - min(values) or 1) / 5
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor >= rough)
    first = math.floor(min(values) / step)
    return [n * step for n in range(first, max(math.ceil(max(values) / step), first + 1) + 1)]


def _label(x: float, y: float, text: str, letters: int, anchor: str) -> str:
    """On two lines if it needs them."""
    room = max(int(letters * len(text) / (_letters(text) or 1)), 2)
    lines = wrap(text, room, max_lines=2, placeholder="…")
    top = y - 7.5 * (len(lines) - 1)
    return "".join(_text(x, top + 15 * row, line, anchor) for row, line in enumerate(lines))


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y + 5:.1f}" text-anchor="{anchor}">{escape(text)}</text>'
