"""Text on the page. Whatever may hold a user's words is escaped here."""

from __future__ import annotations

from html import escape
from pathlib import Path
from typing import Any

import param
from panel.custom import JSComponent

from halodash.inference.estimate import Estimate
from halodash.inference.parameters import Parameter


class Readout(JSComponent):
    """Markup that changes often. Unlike an HTML pane, it does not lay out every plot again."""

    html = param.String("")

    _esm = """
    export function render({model}) {
      const div = document.createElement("div")
      div.setAttribute("aria-live", "polite")
      const show = () => { div.innerHTML = model.html }
      model.on("html", show)
      show()
      return div
    }
    """
    _stylesheets = [Path(__file__).with_name("text.css").read_text()]  # noqa: RUF012

    def __init__(self, html: str = "", **params: Any) -> None:
        JSComponent.__init__(
            self, html=html, **{"sizing_mode": "stretch_width", "margin": (0, 12)} | params
        )


def line(text: str, kind: str = "note") -> str:
    """A paragraph of plain text, styled as `kind`: note, warning, problem, heading or verdict."""
    return f'<p class="{kind}">{escape(text)}</p>' if text else ""


def symbol(parameter: Parameter) -> str:
    return f"<i>{parameter.symbol}</i><sub>{parameter.subscript}</sub>"


def value(estimate: Estimate, unit: str) -> str:
    """A measurement with its errors, or the reason why there is none."""
    if estimate.status != "measured":
        return f'<span class="doubt">{escape(str(estimate))}</span>'
    median, above, below = estimate.parts
    return f'= {median}<span class="errors"><span>{above}</span><span>{below}</span></span> {unit}'
