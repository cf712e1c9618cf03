"""The page: a template, a style sheet and ES modules, served as they are."""

from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parent
STATIC_FOLDER = _FOLDER / "static"
SHEETS = ("palette", "base", "header", "inspector", "layout", "problem-marks")


@cache
def render_page(ingest_port: int) -> str:
    import jinja2  # not needed until a browser asks

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER / "templates"), autoescape=True
    )
    return templates.get_template("page.html").render(ingest_port=ingest_port, sheets=SHEETS)
