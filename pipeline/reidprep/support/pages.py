"""Self-contained HTML pages. Every value is escaped, and pictures are embedded."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from PIL import Image

from reidprep.support.console import printable, say
from reidprep.support.files import write_whole


def data_uri(picture: Image.Image | np.ndarray) -> str:
    """A picture as the `src` of an `img`."""
    encoded = io.BytesIO()
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(encoded, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"


def write_page(out: Path, package: str, template: str, **values: Any) -> None:
    """Fill a template from `package`'s templates folder. It may extend page.html."""
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("reidprep")])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.filters.update(data_uri=data_uri, percent="{:.1%}".format, thousands="{:,}".format)
    write_whole(out, printable(pages.get_template(template).render(values)))
    say(f"Wrote {out}")
