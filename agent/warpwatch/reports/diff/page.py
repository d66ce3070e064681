"""One HTML page that runs no script and fetches nothing."""

from warpwatch.compare.results import Comparison
from warpwatch.reports.diff import charts
from warpwatch.reports.diff.charts import text
from warpwatch.reports.diff.comparison import SPLIT_COLUMNS, titles
from warpwatch.reports.diff.document import Document, Section

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Warpwatch diff</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 14px/1.4 system-ui, sans-serif }
body { max-width: 80rem; margin: 2rem auto; padding: 0 1rem }
h1, summary, span, code, td:first-child { overflow-wrap: anywhere }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin-top: 2rem }
section { overflow-x: auto; margin: 2rem 0 } table { border-collapse: collapse }
td, th { padding: .25rem .6rem; border-bottom: 1px solid #8884; text-align: right }
td { white-space: nowrap } td.long { white-space: normal; overflow-wrap: anywhere }
tr > :first-child { text-align: left; white-space: pre-wrap; min-width: 14rem }
tr.bad { color: #d9482b } summary { cursor: pointer; padding: .25rem 0 }
small, code { display: block; opacity: .65; font-size: .8rem }
.chart { display: grid; grid-template-columns: repeat(3, 1fr); gap: .4rem 1rem; margin: 1rem 0 }
.waterfall { grid-template-columns: minmax(6rem, 24rem) minmax(50%, 1fr) }
.bar { display: flex; align-items: center; gap: .4rem; white-space: nowrap; font-size: .85rem }
i { display: inline-block; flex: none; height: .8rem; min-width: 1px } p i { width: .8rem }
.before { background: #9aa3ad } .after { background: #2f74c0 }
.part { background: #d9a227 } .slower { background: #d9482b }
</style>
"""
_LEGEND = (
    '<p><i class="before"></i> before &nbsp; <i class="after"></i> after &nbsp; '
    '<i class="slower"></i> after, and slower</p>'
)


def render(document: Document, found: Comparison, top: int) -> str:
    parts = [_HEAD, f"<h1>{text(document.headline)}</h1>"]
    parts += [f"<p>{text(note)}</p>" for note in document.notes]
    if found.kernels:
        parts.append("<h2>Where the change in GPU time came from</h2>")
        parts.append(charts.waterfall(found.split, bool(found.regressions)))
    parts += [_table(each) for each in document.sections if each.columns != SPLIT_COLUMNS]
    if found.kernels:
        parts += ["<h2>Shape mix and latency</h2>", _LEGEND]
    title = titles(found.kernels)
    for place, kernel in enumerate(found.kernels[:top]):
        verdict = kernel.judgement.verdict.replace("_", " ")
        full = f"<code>{text(kernel.name)}</code>" if kernel.name != title(kernel) else ""
        parts.append(
            f"<details{' open' * (place < 2)}><summary><b>{text(title(kernel))}</b>: {verdict}"
            f"</summary>{full}{charts.shapes(kernel)}</details>"
        )
    return "\n".join([*parts, "</html>\n"])


def _table(section: Section) -> str:
    rows = ["<tr>" + "".join(f"<th>{text(name)}" for name in section.columns)]
    for row in section.rows:
        cells = "".join(f"<td{' class=long' * (len(cell) > 30)}>{text(cell)}" for cell in row)
        rows.append(f"<tr{' class=bad' * row[1].startswith('slower')}>{cells}")
    more = f"<p>and {section.hidden:,} more</p>" if section.hidden else ""
    return f"<section><table>{''.join(rows)}</table>{more}</section>"
