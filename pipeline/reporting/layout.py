"""The HTML of the report: its summary, its table of contents and its sections."""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape

from argand.datasets.markup import html
from argand.datasets.result_table import Table
from argand.reporting.captions import OTHER, Caption, caption_of, main_figure
from argand.reporting.render import folded, report_table
from argand.reporting.summary import STEPS, Verdict, counted

Pictures = Mapping[str, bytes]  # the PNG of each figure, by its file name

_AFTER_STAGE1 = {
    "interference": "Interference of the waves",
    "freed": "Freed isobars",
    "quality": "Quality of stage 1",
}
_MOST_OPEN_WARNINGS = 10
_STYLE = """
body {font: 15px/1.5 system-ui, sans-serif; color: #1c1c1c; background: white; margin: 0 auto;
  max-width: 78em; padding: 1.2em 1.5em 4em}
h1 {font-size: 1.6em; margin: 0} h3 {font-size: 1.05em; margin: 1.6em 0 .4em}
h2 {font-size: 1.3em; margin: 2em 0 .5em; border-bottom: 2px solid #ddd}
a {color: #1f5fbf; text-decoration: none} p, ul {margin: .35em 0} sub, sup {line-height: 0}
.source, figcaption, .note {color: #555; font-size: .93em}
.box {border-left: 5px solid; padding: .5em 1em; margin: .8em 0; overflow-wrap: anywhere}
.box ul {padding-left: 1.2em} .box h3 {margin: 0}
.good {background: #e9f6ec; border-color: #2b8a3e}
.failed {background: #fdeaea; border-color: #c92a2a}
.doubtful {background: #fff6e0; border-color: #e69f00} .warnings {border-color: #e69f00}
.scroll, label {display: block; overflow-x: auto}
table {border-collapse: collapse; font-variant-numeric: tabular-nums; border-block: 2px solid #444}
th, td {padding: .2em .8em; text-align: left; white-space: pre} th {border-bottom: 1px solid #444}
tbody tr:nth-child(even) {background: #f5f5f5} .number {text-align: right}
figure {margin: .6em 0 1.2em} img {max-width: 100%} label {cursor: zoom-in} input {display: none}
input:checked + img {max-width: none; max-height: none; cursor: zoom-out}
.main img {max-height: 75vh}
details {margin: .25em 0} details details {margin-left: 1.2em}
summary {cursor: pointer; color: #1f5fbf}
nav ol {padding-left: 1.6em; margin: 0}
nav ul {list-style: none; padding: 0; margin: 0 0 .3em; font-size: .9em}
@media screen and (min-width: 1200px) {
  body {padding-left: 18em}
  nav {position: fixed; top: 0; bottom: 0; margin-left: -17em; width: 15.5em; overflow-y: auto}
  nav h2 {margin-top: 1.2em}
}
@media print {figure, tr {break-inside: avoid} h2, h3 {break-after: avoid}}
"""


@dataclass(frozen=True)
class Report:
    """All that a report says, but for its figures.

    Attributes
    ----------
    title : words, and `reaction` the particles that follow them.
    source : the config that it comes from.
    failed_cells : a line for each failed cell. These are no part of the `warnings`.
    summary : the tables that it opens with.
    tables : all others, by the group of the store.
    tprime_bins : the range of each t′ bin as text, if those are known.
    """

    title: str
    reaction: str
    source: str
    verdict: Verdict
    warnings: Sequence[str]
    failed_cells: Sequence[str]
    summary: Sequence[Table]
    tables: Mapping[str, Sequence[Table]]
    tprime_bins: Sequence[str]


def _section_titles() -> dict[str, str]:
    """The title of each section that a report may have, in their order."""
    titles = {}
    for group, title in STEPS.items():
        titles[group] = title
        if group == "stage1":
            titles |= _AFTER_STAGE1
    return titles | {OTHER: "Further figures"}


def _list(lines: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{escape(line)}</li>" for line in lines) + "</ul>"


def _verdict(verdict: Verdict) -> str:
    fits = "".join(f"<p>{escape(step)}: {escape(line)}</p>" for step, line in verdict.fits.items())
    return f'<div class="box {verdict.level}"><h3>{escape(verdict.sentence)}</h3>{fits}</div>'


def _warnings(report: Report) -> str:
    """The box of warnings, of which many are folded; nothing if there are none."""
    shown, others = report.warnings[:_MOST_OPEN_WARNINGS], report.warnings[_MOST_OPEN_WARNINGS:]
    parts = [_list(shown)] if shown else []
    if others:
        parts.append(folded(counted(len(others), "more warning"), _list(others)))
    if cells := report.failed_cells:
        parts.append(folded(counted(len(cells), "failed cell"), _list(cells)))
    return f'<div class="box warnings"><h3>Warnings</h3>{"".join(parts)}</div>' if parts else ""


def _figure(caption: Caption, pictures: Pictures) -> str:
    """A figure with its PNG embedded, and its caption. A click enlarges it."""
    data = b64encode(pictures[caption.name]).decode()
    title = escape(", ".join(filter(None, [caption.heading, caption.group, caption.part])))
    image = f'<img alt="{title}" src="data:image/png;base64,{data}">'
    words = f"<strong>{title}.</strong> {escape(caption.text)} File: {escape(caption.name)}.pdf"
    zoomable = f'<label><input type="checkbox">{image}</label>'
    return f"<figure>{zoomable}<figcaption>{words}</figcaption></figure>"


def _series(captions: Sequence[Caption], pictures: Pictures) -> str:
    """The figures of one kind. The first is shown, and the others are folded by their group."""
    first, *others = captions
    groups: dict[str, list[Caption]] = {}
    for caption in others:
        groups.setdefault(caption.group, []).append(caption)
    parts = [_figure(first, pictures)]
    for group, members in groups.items():
        figures = "".join(_figure(caption, pictures) for caption in members)
        if group == first.group:
            label = ", ".join(filter(None, [group, counted(len(members), "more figure")]))
        else:
            label = group if len(members) == 1 else f"{group}, {len(members)} figures"
        parts.append(folded(label or first.heading, figures))
    return "".join(parts)


def _section(
    key: str, tables: Sequence[Table], captions: Sequence[Caption], pictures: Pictures
) -> tuple[str, str]:
    """The body of a section, and the links to its figures for the table of contents."""
    kinds: dict[str, list[Caption]] = {}
    for caption in captions:
        kinds.setdefault(caption.kind, []).append(caption)
    parts = [report_table(table) for table in tables]
    links = []
    for number, series in enumerate(kinds.values(), 1):
        heading = escape(series[0].heading)
        parts.append(f'<h3 id="{key}-{number}">{heading}</h3>{_series(series, pictures)}')
        links.append(f'<li><a href="#{key}-{number}">{heading}</a></li>')
    return "\n".join(parts), f"<ul>{''.join(links)}</ul>" if links else ""


def page_html(report: Report, pictures: Pictures) -> str:
    """The whole page, which needs no other file and no script."""
    captions = [caption_of(name, report.tprime_bins) for name in pictures]
    main = main_figure(captions)
    # The main figure comes again only where its series would lack a member.
    if main and sum(caption.kind == main.kind for caption in captions) == 1:
        captions.remove(main)
    contents = ['<li><a href="#summary">Summary</a></li>']
    sections = []
    for key, title in _section_titles().items():
        own = [caption for caption in captions if caption.section == key]
        body, links = _section(key, report.tables.get(key, []), own, pictures)
        if body:
            contents.append(f'<li><a href="#{key}">{title}</a>{links}</li>')
            sections.append(f'<section id="{key}"><h2>{title}</h2>\n{body}</section>')
    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>argand: {escape(report.source)}</title><style>{_STYLE}</style></head><body>",
        f'<section id="summary"><h1>{escape(report.title)} {html(report.reaction)}</h1>',
        f'<p class="source">Made by argand from {escape(report.source)}</p>',
        _verdict(report.verdict),
        _warnings(report),
        f'<div class="main">{_figure(main, pictures)}</div>' if main else "",
        *(report_table(table, may_fold=False) for table in report.summary),
        f"</section><nav><h2>Contents</h2><ol>{''.join(contents)}</ol></nav>",
        *sections,
        "</body></html>\n",
    ]
    return "\n".join(parts)
