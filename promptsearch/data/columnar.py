"""Parquet files, and `datasets` sets saved to a folder."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from promptsearch.data.files import starts_with
from promptsearch.errors import InputError


def is_saved_dataset(folder: Path) -> bool:
    return {"state.json", "dataset_info.json"} <= set(os.listdir(folder) if os.path.isdir(folder) else ())  # noqa: PTH112, PTH208


def is_columnar(path: Path) -> bool:
    return is_saved_dataset(path) or starts_with(path, b"PAR1")


def columnar_rows(path: Path) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        if path.is_dir():
            import datasets

            yield from datasets.load_from_disk(str(path))
        else:
            for batch in pyarrow.parquet.ParquetFile(path).iter_batches(256):
                yield from batch.to_pylist()
    except ImportError as error:
        raise InputError(f"Reading {path} needs the datasets library: pip install datasets") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}. Check that it is whole.") from error
