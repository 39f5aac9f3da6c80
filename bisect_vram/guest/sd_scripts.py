"""Changes the settings that a program of sd-scripts has read, whether they came from flags or from a TOML file."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from .imports import after_import
from .probe.patching import replace
from .protocol import SdScriptsSettings


def start(settings: SdScriptsSettings) -> None:
    def read_config(original: Any, *args: Any) -> Any:
        read = original(*args)
        vars(read).update(settings["values"])
        return read

    def make_buckets(original: Any, dataset: Any) -> None:
        """A bucket holds the pictures of one size, and its first batches are its fullest."""
        original(dataset)
        dataset.buckets_indices = [each for each in dataset.buckets_indices if each.batch_index < settings["batches"]]
        dataset._length = len(dataset.buckets_indices)

    def patch(train_util: ModuleType) -> None:
        replace(train_util, "read_config_from_file", read_config)
        train_util.get_git_revision_hash = lambda: "(unknown)"  # type: ignore[attr-defined]  # Our copy has no .git.
        if settings["batches"]:
            replace(train_util.BaseDataset, "make_buckets", make_buckets)

    after_import("library.train_util", patch)
