"""Beginning or resuming a study. Trials compare only under the same settings, so it keeps their digests."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

import optuna
import xxhash
from optuna.trial import TrialState

from promptsearch import migrations
from promptsearch.data.files import read_json, write_atomically
from promptsearch.errors import InputError, StorageError, require_known_format, warn
from promptsearch.redaction import json_without_keys
from promptsearch.runs.own_code import is_own_code, own_code_digest
from promptsearch.runs.provenance import path_digest
from promptsearch.spending import CAPS
from promptsearch.sweeps.objective import OWN, Objective
from promptsearch.sweeps.storage import LOCKS_FOLDER, FileLocks, Store, holding
from promptsearch.sweeps.worker import FINISHED, is_abandoned
from promptsearch.tasks.own_metric import OwnMetric, listed_metrics, names_code

# Since format 2, one trial has the recipe's own settings. Since format 3, trials run the whole plan.
_STUDY_FORMAT = 3
# These may differ between the hosts of one study. The rows are compared by their content.
_LOCAL = {
    *("description", "device", "concurrency", "timeout", "workers", "scheduler"),
    *("train", "test", "data_digests", *CAPS),
}
_FILES = ("prompts", "answers", "corpus", "shots_from")
_BYTES_COMPARED = 4_000_000
_OWN_CODE, _CONTENT = "your own code", "the content of its files"


def open_study(store: Store, name: str, objective: Objective, folder: Path) -> optuna.Study:
    def create() -> optuna.Study:
        return optuna.create_study(
            storage=store.storage,
            study_name=name,
            directions=objective.directions,
            pruner=optuna.pruners.WilcoxonPruner(),
            load_if_exists=True,
        )

    digests = _digests(objective)
    with holding(store.locks, f"{name} asking"):
        study = create()
        stored = study.user_attrs.get("promptsearch")
        where = f"The study {name!r} in {store.address}"
        if stored is None and study.trials:
            raise InputError(f"{where} is not promptsearch's. Give another --study.")
        require_known_format(where, stored and stored["format"], _STUDY_FORMAT)
        if stored and (differing := _differing(stored["settings"], digests)):
            # The trial with the recipe's own settings must not keep a mistyped range from being mended.
            if _has_begun(study, store, own_counts=differing != {"sweep"} or "tested" in study.user_attrs):
                raise InputError(
                    f"{where} was begun with other settings: {', '.join(sorted(differing))}. "
                    "Restore those, or begin another with --study."
                )
            # Optuna would hold the mended settings to the failed trials' ranges.
            optuna.delete_study(study_name=name, storage=store.storage)
            study, stored = create(), None
        if stored and stored["format"] < _STUDY_FORMAT:
            warn(
                f"{where} was begun by an earlier release, whose trials skipped validation. To compare "
                "trials of one method only, begin another with --study."
            )
        if stored is None:
            stored = {"format": _STUDY_FORMAT, "id": uuid.uuid4().hex, "settings": digests}
            study.set_user_attr("promptsearch", stored)
            study.set_metric_names(list(objective.objectives))
    _claim(folder, {"study": name, "id": stored["id"]})
    return study


def _differing(stored: dict[str, str], digests: dict[str, str]) -> set[str]:
    """A stored study may have digests of its caps, and none of its own code or of its files' content."""
    differing = {key for key, _ in stored.items() ^ digests.items()} - {*_LOCAL, *migrations.RETIRED_OPTIONS}
    return differing - ({_OWN_CODE, _CONTENT} - stored.keys())


def _has_begun(study: optuna.Study, store: Store, *, own_counts: bool) -> bool:
    return any(
        trial.state in FINISHED
        or (trial.state == TrialState.RUNNING and not is_abandoned(study, store.locks, trial.number))
        for trial in study.get_trials(deepcopy=False)
        if own_counts or not trial.user_attrs.get(OWN)
    )


def _claim(folder: Path, owner: dict[str, str]) -> None:
    """Or another study's run could be taken for the test of this one's winner."""
    marker = folder / LOCKS_FOLDER / "owner.json"
    with holding(FileLocks(marker.parent), "owner"):
        earlier = read_json(marker) if marker.is_file() else owner
        if earlier != owner and (earlier["study"] != owner["study"] or any(folder.glob("trial-*"))):
            raise StorageError(f"The output folder {folder} holds another study. Choose another with --out.")
        write_atomically(marker, json.dumps(owner))


def _digests(objective: Objective) -> dict[str, str]:
    options = {
        key: value for key, value in ({"format": 1} | objective.base.given()).items() if key not in _LOCAL
    }
    options |= {key: _as_paths(options[key]) for key in _FILES if key in options}
    options |= {"sweep": list(objective.space.axes.items()), "objectives": objective.objectives}
    if "request_fields" in options:
        options["request_fields"] = json_without_keys(str(options["request_fields"]))
    options[_OWN_CODE] = [*_own_code(options), *map(own_code_digest, objective.functions.values())]
    files = [options.get(key) for key in _FILES]
    paths = [
        path for own in files for path in (own if isinstance(own, list) else [own]) if isinstance(path, Path)
    ]
    options[_CONTENT] = list(map(path_digest, paths))
    texts = {key: json.dumps(value, default=_plain) for key, value in options.items()}
    digests = {key: xxhash.xxh3_64_hexdigest(text.encode()) for key, text in texts.items()}
    return digests | {"rows": objective.rows.digest}


def _own_code(options: dict[str, Any]) -> list[str]:
    parts = [options.get(key) for key in ("task", "ranker", "ensemble")]
    parts += [*options.get("generators", ()), *options.get("refiners", ())]
    parts += [
        OwnMetric.of(metric).function for metric in filter(names_code, listed_metrics(options.get("metric")))
    ]
    return [own_code_digest(part) for part in parts if is_own_code(part)]


def _as_paths(value: object) -> object:
    if isinstance(value, list):
        return [_as_paths(item) if os.sep in str(item) else item for item in value]
    is_path = isinstance(value, str) and value != "train" and os.path.exists(value)  # noqa: PTH110
    return Path(str(value)) if is_path else value


def _plain(value: Any) -> object:
    """What is the same on every host: a file's size and beginning, a folder's sizes, a model's name."""
    if isinstance(value, Path) and value.is_dir():
        return sorted(path.stat().st_size for path in value.rglob("[!.]*") if path.is_file())
    if isinstance(value, Path) and value.is_file():
        with value.open("rb") as file:
            return value.stat().st_size, xxhash.xxh3_64_hexdigest(file.read(_BYTES_COMPARED))
    if hasattr(value, "name"):
        return value.name
    return list(vars(value).values()) if hasattr(value, "__dict__") else type(value).__name__
