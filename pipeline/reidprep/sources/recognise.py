"""Open a source, recognise its layout, and list it."""

from collections.abc import Container

from reidprep.cache.format import SPLITS
from reidprep.errors import UserError
from reidprep.images import is_image_name
from reidprep.settings import DataSet
from reidprep.sources import splits, table
from reidprep.sources.benchmarks import read_market_style, read_msmt17
from reidprep.sources.checks import check
from reidprep.sources.folders import read_folders
from reidprep.sources.records import SPLIT_NAMES, Listing
from reidprep.sources.tree import Archive, Folder, Tree

MARKET_MARKS = {"bounding_box_train", "bounding_box_test"}
SUBSETS = {"mini": splits.mini, "validation": splits.validation}


def read_source(dataset: DataSet, without: Container[str] = ()) -> tuple[Tree, Listing]:
    """The source's files and its checked records, in the order of the cache's rows.

    The paths in `without` are dropped before any split is made.
    """
    tree, listing = _open(dataset)
    records = [record for record in listing.records if record.path not in without]
    if records and not records[0].split:
        records = splits.split_people(records, dataset.test_share, dataset.seed)
        trained, tested = (len({r.person for r in records if r.split == side}) for side in ("train", "test"))
        listing.remarks.append(
            f"No split was given, so seed {dataset.seed} chose {trained:,} people to train on and {tested:,} "
            "others to test on."
        )
    if dataset.subset:
        records = SUBSETS[dataset.subset](records)
        listing.remarks.append(f"This is the {dataset.subset} subset.")
    records = splits.choose_queries(records, dataset.seed)
    listing.records = sorted(records, key=lambda record: (SPLITS.index(record.split), record.path))
    listing.remarks += check(listing, tree)
    return tree, listing


def _open(dataset: DataSet) -> tuple[Tree, Listing]:
    zipped = dataset.source.parent / f"{dataset.source.name}.zip"
    path = next((path for path in (dataset.source, zipped) if path.exists()), None)
    if path is None:
        advice = f"\n{dataset.where_to_get}\nPut that folder, or {zipped.name}, in {zipped.parent}/."
        raise UserError(f"{dataset.source} does not exist.{advice if dataset.where_to_get else ''}")
    if path.is_file() and path.name.lower().endswith((*table.SUFFIXES, ".txt")):
        return Folder(path.parent), table.read_table(Folder(path.parent), path.name)
    if path.is_file() and path.suffix.lower() != ".zip":
        raise UserError(f"{path} is not a folder, a zip or a CSV. Unpack it, or save it as CSV.")
    tree = Folder(path) if path.is_dir() else Archive(path)
    return tree, _recognise(tree, dataset.folder.strip("/"))


def _recognise(tree: Tree, folder: str) -> Listing:
    """Look for a layout at the top of `tree`, stepping into `folder` and through folders that only wrap."""
    names = tree.names()
    images = [name for name in names if is_image_name(name)]
    tops = {name.partition("/")[0] for name in images}
    if folder and any(name.startswith(f"{folder}/") for name in names):
        tree.descend(folder)
        return _recognise(tree, "")
    if not folder and (listing := _marked_layout(tree, names, tops)):
        return listing
    if len(tops) == 1 and "/" in images[0] and min(tops).lower() not in SPLIT_NAMES:
        tree.descend(min(tops))
        return _recognise(tree, folder)
    if folder:
        raise UserError(f"{tree} has no folder named {folder}.")
    if editions := sorted({parts[0] for name in images if MARKET_MARKS & set(parts := name.split("/"))}):
        raise UserError(f"{tree} holds {' and '.join(editions)}. Choose one with --set folder={editions[0]}.")
    return read_folders(tree)


def _marked_layout(tree: Tree, names: list[str], tops: set[str]) -> Listing | None:
    if "list_train.txt" in names:
        return read_msmt17(tree)
    if tops & MARKET_MARKS:
        return read_market_style(tree)
    tables = [name for name in names if "/" not in name and table.is_table(tree, name)]
    if len(tables) > 1:
        raise UserError(f"{tree} has more than one list of images: {', '.join(tables)}. Name or keep only one.")
    return table.read_table(tree, tables[0]) if tables else None
