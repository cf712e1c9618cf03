"""The page: a template, a style sheet and ES modules, served as they are. And the static report."""

from functools import cache
from pathlib import Path
from urllib.parse import unquote

_FOLDER = Path(__file__).parent
STATIC_FOLDER = _FOLDER / "static"
_SHEETS = ("palette", "base", "header", "inspector", "layout", "problem-marks")
_REPORT_SHEETS = ("styles/palette", "styles/base", "views/problems", "styles/report")


@cache
def render_page(ingest_port: int, token: str | None) -> str:
    """Whoever gets the page has given the token, which the snippets to paste need."""
    return _render("page.html", ingest_port=ingest_port, token=token or "", sheets=_SHEETS)


def render_report(**content: object) -> str:
    styles = "".join((STATIC_FOLDER / f"{name}.css").read_text("utf-8") for name in _REPORT_SHEETS)
    return _render("report.html", styles=styles, unquote=unquote, **content)


def _render(template: str, **content: object) -> str:
    import jinja2  # not needed until a browser asks

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return templates.get_template(template).render(**content)
