"""Where a user would make a change: on the command line, in a config file, or in the script."""

from __future__ import annotations

import ast
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ...runs.whole_run import Seen
from ...support import cache
from ...support.errors import InputError
from ...workloads import arguments, configs
from ...workloads.configs import Config, Keys
from ...workloads.workload import Workload
from .levers import RELEASE, VARIABLE
from .source import Script, keyword, last_name


class Flag(NamedTuple):
    option: str


class Key(NamedTuple):
    config: Config
    keys: Keys


class Call(NamedTuple):
    what: str  # as in ``Seen.calls``


Place = Flag | Key | Call


class File(NamedTuple):
    path: Path  # the user's
    run_as: str  # as a key of ``Workload.edits``: it differs for a project that is installed as a copy
    text: str


@dataclass
class Change:
    """Settings in the user's own terms."""

    args: list[str]  # all of them
    flags: list[str] = field(default_factory=list)  # those that are new
    variables: dict[str, str] = field(default_factory=dict)
    files: dict[File, str] = field(default_factory=dict)  # the new text of each


class Placer:
    """Goes by the run as it was given: what it ``seen``, and the files that it ``read``."""

    def __init__(self, workload: Workload, args: Sequence[str], seen: Seen, read: Iterable[Path]) -> None:
        self._args, self._seen = list(args), seen
        self._folders = [*workload.data_folders, workload.folder]
        named = configs.named_by(workload)
        others = [path for path in read if path.suffix.lower() in configs.SUFFIXES and self._is_users(path)]
        self._configs: list[Config] = []
        for path in dict.fromkeys([*named, *others]):
            with suppress(InputError):  # It may be data, or not the script's settings at all.
                self._configs += [Config(path)] if not path.is_relative_to(cache.root()) else []
        self._files = {what: file for what, (path, _) in seen.calls.items() if (file := self._source(Path(path)))}
        self._useless: set[tuple[str, Place]] = set()

    def can_place(self, setting: str) -> bool:
        return setting.startswith((VARIABLE, RELEASE)) or self._place(setting) is not None

    def rule_out(self, setting: str) -> None:
        """A change in its present place did not reach the run."""
        if place := self._place(setting):
            self._useless.add((setting, place))

    def change(self, settings: Mapping[str, Any], imports: Sequence[str] = ()) -> Change:
        change, on_pipeline = Change(list(self._args)), {}
        scripts = {file: Script(file.text) for file in self._files.values()}
        for setting, value in settings.items():
            place, name = self._place(setting), setting.rpartition(".")[2]
            if setting.startswith(VARIABLE):  # The allocator's settings are a list, and the user may have some.
                change.variables[name] = ",".join(filter(None, [os.environ.get(name), value]))
            elif isinstance(place, Flag):
                self._set_flag(change, place.option, value)
            elif isinstance(place, Key):
                file = File(place.config.path, str(place.config.path), place.config.text)
                change.files[file] = place.config.edited(change.files.get(file, file.text), place.keys, value)
            elif place and (call := self._call(place.what, script := scripts[self._files[place.what]])):
                if place.what == "pipeline":
                    on_pipeline[name] = value.replace("{denoiser}", str(self._seen.values["pipeline.denoiser"]))
                else:
                    script.set_keyword(call, name, value if place.what == "model" else _code(value))
                script.add_imports(imports if place.what != "trainer" else (), call)
        if on_pipeline and (call := self._call("pipeline", script := scripts[self._files["pipeline"]])):
            script.place_pipeline(call, on_pipeline)
        change.files |= {file: script.text() for file, script in scripts.items() if script.text() != file.text}
        return change

    def _place(self, setting: str) -> Place | None:
        return next((place for place in self._places(setting) if (setting, place) not in self._useless), None)

    def _places(self, setting: str) -> Iterator[Place]:
        """Where it is given now comes first, and then where its like are."""
        what, _, name = setting.rpartition(".")
        what = what or "trainer"
        script = Script(self._files[what].text) if what in self._files else None
        call = script and self._call(what, script)
        if what != "trainer":
            if what in ("model", "pipeline") and script and call and (what == "model" or script.pipeline_of(call)):
                yield Call(what)
            return
        given = keyword(call, name) if call else None
        names = [name, *([last_name(given)] if given else [])]
        options = [each for each in names if each in self._seen.options]
        flags = {each.name for each in arguments.parse(self._args)}
        yield from (Flag(each) for each in options if flags.intersection(self._seen.options[each].flags))
        for config in self._configs:
            for keys in (keys for each in names for keys in config.places_of(each)):
                if str(config.value_at(keys)).lower() == str(self._seen.values.get(name)).lower():
                    yield Key(config, keys)
        if not given:
            yield from self._tables_for(name)
        yield from map(Flag, options)
        if call and name in self._seen.fields:
            yield Call(what)

    def _tables_for(self, name: str) -> Iterator[Key]:
        """Those that consist mostly of its like, as one that is passed on as ``**settings`` does."""
        like = {*self._seen.fields, *self._seen.options}
        tables = [(config, where, table) for config in self._configs for where, table in config.tables.items()]
        for config, where, table in sorted(tables, key=lambda each: -len(like & each[2].keys()))[:1]:
            if len(like & table.keys()) > max(1, len(table) / 2):
                yield Key(config, (*where, name))

    def _call(self, what: str, script: Script) -> ast.Call | None:
        return script.call(what, self._seen.calls[what][1])

    def _set_flag(self, change: Change, name: str, value: Any) -> None:
        option = self._seen.options[name]
        given = [each for each in arguments.parse(change.args) if each.name in option.flags]
        values = [] if option.is_switch else value if isinstance(value, list) else [value]
        written = [each if isinstance(each, str) else json.dumps(each) for each in values]
        words = [given[-1].name if given else max(option.flags, key=lambda flag: (len(flag), "_" in flag)), *written]
        change.flags += words
        at = max((i for i, word in enumerate(change.args) if given and word == given[-1].words[0]), default=None)
        if at is None:
            change.args += words
        else:
            change.args[at : at + 1 + (bool(written) and len(given[-1].words) > 1)] = words

    def _is_users(self, path: Path) -> bool:
        inside = any(path.is_relative_to(folder) for folder in self._folders)
        return inside and "site-packages" not in path.parts and not path.is_relative_to(cache.root())

    def _source(self, path: Path) -> File | None:
        """None for a library's file, an upstream script or a notebook's cells."""
        _, installed, inside = str(path).rpartition(f"site-packages{os.sep}")
        own = [Path(folder, top, inside) for folder in self._folders for top in ("", "src")] if installed else [path]
        with suppress(OSError, ValueError, SyntaxError):
            data = path.read_bytes()
            for each in own:
                if each.is_file() and self._is_users(each) and each.read_bytes() == data:
                    Script(data.decode())
                    return File(each, inside if installed else str(path), data.decode())
        return None


def _code(value: Any) -> str:
    return json.dumps(value) if isinstance(value, str) else repr(value)
