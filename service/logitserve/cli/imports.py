"""Most of a small command's time goes on imports, and these cut that short."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quick_imports() -> Iterator[None]:
    """Modules live to the end, so the garbage collector need never look through them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def load_arrow_without_pandas() -> None:
    """Arrow tries once to load pandas, which would be a third of a small command's time."""
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    pyarrow.array([])
    sys.meta_path.remove(finder)


class _NoPandas:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)
