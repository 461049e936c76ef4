"""The page of pictures that `reidtrain search --html` writes."""

from pathlib import Path

from reidprep.support.pages import write_page
from reidtrain.galleries.results import Search
from reidtrain.inference.embedder import Embedder
from reidtrain.inference.pictures import pixels_of

THUMBNAIL = (160, 80)


def write_search_page(found: Search, embedder: Embedder, out: Path) -> None:
    """Show each query beside its best images, as they were when they were embedded."""
    write_page(
        out,
        "reidtrain",
        "search.html",
        title="Search results",
        found=found,
        query_picture=lambda result: pixels_of(result.picture, THUMBNAIL),
        match_picture=lambda match: match.origin.picture(embedder, THUMBNAIL),
    )
