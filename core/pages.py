"""Self-contained HTML pages: escaped templates, one style sheet and inline plots."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2

from fancycle.core.files import write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOT_STYLE = {
    "text.parse_math": False,  # A category called "$5 deals" is text.
    "svg.fonttype": "none",
    "font.size": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def write_page(path: Path, package: str, template: str, **values: object) -> None:
    """Render `templates/<template>` of `package`; it extends `page.html`."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(p) for p in (package, "fancycle.core")])
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    write_text(path, environment.get_template(template).render(**values))


@contextmanager
def plot(width: float = 5.2, height: float = 3.4) -> Iterator["Figure"]:
    """A figure in the pages' style. Call `image_source` on it inside the block."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_PLOT_STYLE):  # type: ignore[arg-type]
        yield Figure(figsize=(width, height), layout="constrained")


def image_source(figure: "Figure") -> str:
    """The figure as the `src` of an `<img>`, where no script can run."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
