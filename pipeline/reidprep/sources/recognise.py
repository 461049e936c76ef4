"""Open a source, recognise its layout, and list it."""

from collections.abc import Container
from pathlib import Path

from reidprep.cache.format import SPLITS
from reidprep.settings import DataSet
from reidprep.sources import splits, table
from reidprep.sources.benchmarks import read_market_style, read_msmt17
from reidprep.sources.checks import check
from reidprep.sources.folders import read_folders
from reidprep.sources.labels import settle_labels
from reidprep.sources.patterns import Pattern
from reidprep.sources.records import Listing, split_named
from reidprep.sources.suggestions import advice
from reidprep.sources.tree import Archive, Folder, Tree, remark_on_left_out
from reidprep.support.errors import UserError
from reidprep.support.images import is_image_name

MARKET_MARKS = {"bounding_box_train", "bounding_box_test"}
MAX_TABLES_TO_LOOK_INTO = 20


def read_source(dataset: DataSet, without: Container[str] = ()) -> tuple[Tree, Listing]:
    """The source's files and its checked records, in the order of the cache's rows.

    The paths in `without` are dropped before any split is made.
    """
    tree, listing = _open(dataset)
    settle_labels(listing, tree)
    listing.records = [record for record in listing.records if record.path not in without]
    splits.divide(listing, dataset)
    listing.records.sort(key=lambda record: (SPLITS.index(record.split), record.path))
    listing.remarks += check(listing, tree)
    return tree, listing


def _open(dataset: DataSet) -> tuple[Tree, Listing]:
    pattern = None if dataset.pattern is None else Pattern(dataset.pattern)
    path = _find(dataset)
    if path.is_file() and path.name.lower().endswith((*table.SUFFIXES, ".txt")):
        if pattern:
            raise UserError(f"{path} is a list, whose columns give the labels. Leave out the pattern.")
        return Folder(path.parent), table.read_table(Folder(path.parent), path.name)
    if path.is_file() and path.suffix.lower() != ".zip":
        raise UserError(f"{path} is not a folder, a zip or a CSV. Unpack it, or save it as CSV.")
    tree = Folder(path) if path.is_dir() else Archive(path)
    if folder := dataset.folder.strip("/"):
        _step_into(tree, folder)
    return tree, _by_pattern(tree, pattern) if pattern else _recognise(tree)


def _find(dataset: DataSet) -> Path:
    zipped = dataset.source.parent / f"{dataset.source.name}.zip"
    for path in (dataset.source, zipped):
        if path.exists():
            return path
    where_to_put = f"\n{dataset.where_to_get}\nPut that folder, or {zipped.name}, in {zipped.parent}/."
    raise UserError(f"{dataset.source} does not exist.{where_to_put if dataset.where_to_get else ''}")


def _step_into(tree: Tree, folder: str) -> None:
    while not any(name.startswith(f"{folder}/") for name in tree.names()):
        if not _step_through_wrapper(tree):
            raise UserError(f"{tree} has no folder named {folder}.")
    tree.descend(folder)


def _step_through_wrapper(tree: Tree, even_a_split: bool = False) -> bool:
    """Step into the folder that holds every image, if there is one."""
    images = _images(tree)
    tops = {name.partition("/")[0] for name in images}
    wraps = len(tops) == 1 and "/" in images[0] and (even_a_split or not split_named(min(tops)))
    if wraps:
        tree.descend(min(tops))
    return wraps


def _images(tree: Tree) -> list[str]:
    return [name for name in tree.names() if is_image_name(name)]


def _require_images(tree: Tree) -> list[str]:
    if images := _images(tree):
        return images
    raise UserError(" ".join([f"There are no images in {tree}.", *remark_on_left_out(tree.names())]))


def _by_pattern(tree: Tree, pattern: Pattern) -> Listing:
    while not any(map(pattern.read, _images(tree))) and _step_through_wrapper(tree, even_a_split=True):
        continue
    _require_images(tree)
    return _noting_the_rest(pattern.read_all(_images(tree), tree), tree)


def _recognise(tree: Tree) -> Listing:
    """Look for a layout at the top of `tree`, and then within folders that only wrap."""
    tables = [name for name in tree.names() if name.lower().endswith(table.SUFFIXES)][:MAX_TABLES_TO_LOOK_INTO]
    lists = [f"{tree}/{name}" for name in tables if table.names_images(tree.read_text(name))]
    while True:
        if listing := _marked_layout(tree):
            return listing
        if not _step_through_wrapper(tree):
            break
    images = _require_images(tree)
    if editions := sorted({name.partition("/")[0] for name in images if MARKET_MARKS & set(name.split("/"))}):
        raise UserError(f"{tree} holds {' and '.join(editions)}. Choose one with --set folder={editions[0]}.")
    if lists:
        raise UserError(
            f"{lists[0]} lists images, so the folders may not be the people. To use it, give it as the source, with "
            f"the columns path and person. {advice(images)}"
        )
    return _noting_the_rest(read_folders(images, tree), tree)


def _marked_layout(tree: Tree) -> Listing | None:
    names = tree.names()
    if "list_train.txt" in names:
        return read_msmt17(tree)
    if any(name.partition("/")[0] in MARKET_MARKS for name in _images(tree)):
        return read_market_style(tree)
    at_top = [name for name in names if "/" not in name and name.lower().endswith(table.SUFFIXES)]
    tables = [name for name in at_top if table.is_labelled_table(tree.read_text(name))]
    if len(tables) > 1:
        raise UserError(f"{tree} has more than one list of images: {', '.join(tables)}. Name or keep only one.")
    return _noting_the_rest(table.read_table(tree, tables[0]), tree, tables[0]) if tables else None


def _noting_the_rest(listing: Listing, tree: Tree, *also_used: str) -> Listing:
    used = {record.path for record in listing.records}.union(also_used)
    listing.remarks += remark_on_left_out(name for name in tree.names() if name not in used)
    return listing
