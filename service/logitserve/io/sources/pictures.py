"""Picture files as rows: one file, or a folder with a subfolder for each class."""

import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from copy import copy
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Self

import pyarrow as pa

from logitserve.errors import InputError
from logitserve.execution.threads import ordered_map
from logitserve.io.inputs import Input, plain_name
from logitserve.io.options import Reading
from logitserve.io.sources.base import Batch, LazyBatch, Source
from logitserve.io.sources.folders import TABLE_SUFFIXES
from logitserve.model.names import listed
from logitserve.model.pictures.files import NAMES, SUFFIXES, LocalFile, is_picture
from logitserve.options import spell
from logitserve.s3 import is_s3

BATCH_ROWS = 1024
# What file managers and archivers leave behind. Cameras start names with `_`, so that hides none.
LITTER = re.compile(r"(?i)/(\.|(__macosx|thumbs\.db|desktop\.ini|@eadir|icon\r)(/|$))")
SPLITS = frozenset({"train", "training", "test", "testing", "val", "valid", "validation"})


def holds_pictures(folder: Input) -> bool:
    """With no table beside them, unless they fill several subfolders, as classes do."""
    if not folder.is_folder():
        return False
    paths = _visible_files(folder)
    pictures = [path for path in paths if path[-5:].lower().endswith(SUFFIXES)]
    if not pictures or 2 * len(pictures) < len(paths) - 1:
        return False
    others = set(paths).difference(pictures)
    if TABLE_SUFFIXES.isdisjoint(plain_name(path).suffix.lower() for path in others):
        return True
    classes = {path.partition("/")[0] for path in pictures if "/" in path}
    return len(classes) > 1 and len(pictures) > 10 * len(others)


class PictureFiles(Source):
    """Its columns are `file` and, where pictures lie in subfolders, `label`."""

    def __init__(self, input: Input, reading: Reading, wanted: Collection[str]) -> None:
        is_folder = input.is_folder()
        input = _on_disk(input) if is_folder else input.on_disk()
        self.root = str(input.path)
        self.prefix = f"{input.name.rstrip('/')}/" if is_folder else input.name
        paths = self._pictures_in(input) if is_folder else [""]
        try:
            self.paths = pa.array([self.prefix + path for path in paths], pa.string())
        except UnicodeEncodeError as error:
            raise InputError(f"the name of {error.object!a} is not UTF-8; rename it") from None
        split = [path.split("/")[:-1] for path in paths]
        # The classes are the first folders that differ, since an archive often wraps them in more.
        depth = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*split, strict=False))))
        if depth and all(len(parts) == depth for parts in split):
            depth -= 1
        labels = [parts[depth] if parts[depth:] else None for parts in split]
        self.labels = pa.array(labels, pa.string()) if any(labels) else None
        self.nested = all(len(parts) > depth + 1 for parts in split if parts[depth:])
        self.target = None if self.labels is None else "label"
        names = ["file", *filter(None, [self.target])]
        super().__init__(input.name, pa.schema(dict.fromkeys(names, pa.string())), [input])

    def for_training(self) -> Self:
        """With the pictures under the name that the model's field will have."""
        self.check_classes()
        renamed = copy(self)
        renamed.columns, renamed.kinds = ["image", *self.columns[1:]], {"image": "image"}
        return renamed

    def check_classes(self) -> None:
        if self.labels is None:
            raise InputError(f"{self.name} needs a subfolder of pictures for each class")
        names = sorted(self.labels.drop_null().unique().to_pylist())
        if self.nested and SPLITS.issuperset(name.lower() for name in names):
            raise InputError(
                f"{self.name} holds {listed(names)}, which are not classes; name one of them, "
                f"and in training another with {spell('test')}"
            )

    def partitions(self) -> Iterable[int]:
        return range(0, len(self.paths), BATCH_ROWS)

    def batches(self, partition: int | None = None) -> Iterator[LazyBatch]:
        columns = [self.paths] if self.labels is None else [self.paths, self.labels]
        for start in self.partitions() if partition is None else [partition]:
            rows = pa.table([each.slice(start, BATCH_ROWS) for each in columns], self.columns)
            yield partial(Batch, self, rows, partial(self.row_place, start))

    def row_place(self, first: int, row: int) -> str:
        return str(self.paths[first + row].as_py())

    def find_file(self, name: str) -> LocalFile:
        return LocalFile(f"{self.root}/{name[len(self.prefix) :]}".rstrip("/"))

    def _pictures_in(self, folder: Input) -> list[str]:
        pictures, others = list[str](), list[str]()
        for path in _visible_files(folder):
            named = path[-5:].lower().endswith(SUFFIXES)
            (pictures if named or _holds_picture(folder.path / path) else others).append(path)
        if others:
            self.notes = (f"Not read, in {folder.name}, as not {NAMES}: {listed(others)}.",)
        return pictures


def _visible_files(folder: Input) -> list[str]:
    return [name for name in folder.names_below() if not LITTER.search(f"/{name}")]


def _on_disk(folder: Input) -> Input:
    """Each picture is read more than once, so a bucket's are downloaded first."""
    if not is_s3(folder.address):
        return folder
    local = folder.temporary()

    def download(file: Input) -> None:
        if ".." not in (below := file.path.relative_to(folder.path)).parts:
            (local.path / below).parent.mkdir(parents=True, exist_ok=True)
            with file.raw() as stream, (local.path / below).open("wb") as copied:
                shutil.copyfileobj(stream, copied)

    list(ordered_map(download, folder.all_files()))
    return local


def _holds_picture(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return is_picture(file.read(16))
