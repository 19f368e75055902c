"""Parquet files and `datasets` sets, with the names that they keep for numbered classes."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from promptsearch.choices import DATASET
from promptsearch.data.files import MOST_CHARACTERS_PER_ROW, as_path, starts_with, too_large
from promptsearch.errors import InputError, some

_ROWS_PER_BATCH, _MOST_QUOTED = 256, 300
_MOST_BYTES_PER_ROW = 4 * MOST_CHARACTERS_PER_ROW


def is_saved_dataset(folder: Path) -> bool:
    return {"state.json", "dataset_info.json"} <= set(os.listdir(folder) if os.path.isdir(folder) else ())  # noqa: PTH112, PTH208


def named_dataset(named: str) -> Any:
    """Load `dataset:NAME#SPLIT` or `dataset:NAME#CONFIG/SPLIT`. The name is the hub's, or a folder."""
    import datasets

    name, _, part = named.removeprefix(DATASET).rpartition("#")
    config, _, split = part.rpartition("/")
    if not (name and split):
        raise InputError(f"{named} names no split. Write {DATASET}NAME#SPLIT, or {DATASET}NAME#CONFIG/SPLIT.")
    try:
        if not _has_splits(folder := as_path(name)):
            return datasets.load_dataset(
                str(folder) if folder.is_dir() else name, config or None, split=split
            )
        return datasets.load_from_disk(str(folder / part))
    except Exception as error:  # Each of its loaders has errors of its own.
        reason = " ".join(str(error).split())[:_MOST_QUOTED] or type(error).__name__
        raise InputError(
            f"Cannot load {named}. Check the name, the split and the connection. ({reason})"
        ) from error


def _has_splits(folder: Path) -> bool:
    return os.path.isfile(folder / "dataset_dict.json")  # noqa: PTH113


def is_columnar(path: Path) -> bool:
    if _has_splits(path):
        splits = sorted(part.name for part in path.iterdir() if is_saved_dataset(part))
        raise InputError(f"{path} has the splits {some(splits)}. Give the folder of one, which lies in it.")
    return is_saved_dataset(path) or starts_with(path, b"PAR1")


def columnar_rows(path: Path, class_names: dict[str, list[str]]) -> Iterator[Any]:
    """Before the first row, `class_names` is filled with those of each column."""
    try:
        features, batches = _saved_dataset(path) if path.is_dir() else _parquet(path)
        class_names |= names_in(features)
        for batch in batches:
            rows = (batch.slice(place, 1) for place in range(len(batch)))
            if batch.nbytes > _MOST_BYTES_PER_ROW and any(row.nbytes > _MOST_BYTES_PER_ROW for row in rows):
                raise too_large(path)
            yield from batch.to_pylist()
    except InputError:
        raise
    except MemoryError as error:
        raise too_large(path) from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}. Check that it is whole.") from error


def names_in(features: Any) -> dict[str, list[str]]:
    """By column, the names of each ClassLabel among a data set's features, or of a list of them."""
    described = features.to_dict() if hasattr(features, "to_dict") else features
    found = {}
    for column, feature in described.items() if isinstance(described, Mapping) else ():
        item = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if isinstance(item, Mapping) and item.get("_type") == "ClassLabel" and item.get("names"):
            found[column] = list(map(str, item["names"]))
    return found


def _saved_dataset(path: Path) -> tuple[Any, Iterator[Any]]:
    import datasets

    saved = datasets.load_from_disk(str(path))
    return saved.features, saved.with_format("arrow").iter(_ROWS_PER_BATCH)


def _parquet(path: Path) -> tuple[Any, Iterator[Any]]:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(path)
    # The footer gives a large row away before it is unpacked.
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        values = sum(group.column(place).num_values for place in range(group.num_columns))
        if max(group.total_byte_size, 8 * values) > _MOST_BYTES_PER_ROW * max(1, group.num_rows):
            raise too_large(path)
    described = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    return described.get("info", {}).get("features"), file.iter_batches(_ROWS_PER_BATCH)
