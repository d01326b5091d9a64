"""What the models have said of each photograph, a JSON line at a time, so that nothing is paid for twice."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from vitruv.digest import short_digest
from vitruv.formats.destinations import writing
from vitruv.formats.json_lines import read_json_lines
from vitruv.harness.contract.workers import Workers

JOURNAL = "journal.jsonl"
ERROR = "error"

Entry = dict[str, Any]


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        lines = read_json_lines(path) if os.path.isfile(path) and path.stat().st_size else ()
        self._entries = {
            (str(entry.get("settings")), str(entry.get("sha256"))): entry
            for _, entry in lines
            if entry and ERROR not in entry
        }

    def stage(
        self,
        name: str,
        settings: Entry,
        hashes: Sequence[str],
        start: Callable[[], Callable[[str], Entry]],
        on: Workers,
    ) -> dict[str, Entry]:
        """Each photograph's entry under these settings. `start` gives the work, and is called only if any is left.

        An entry with an `error` is written down too, but its work is tried again in the next run.
        """
        mark = short_digest(name, settings)
        if absent := [key for key in hashes if (mark, key) not in self._entries]:
            work = start()
            with writing(self._path.parent):
                self._path.parent.mkdir(0o700, parents=True, exist_ok=True)  # it holds personal data
                with self._path.open("a", encoding="ascii") as file:
                    print(file=file)  # a run that was killed may have left half a line
                    for at, found in on.batches(lambda batch: work(batch[0]), absent, 1, name.capitalize()):
                        entry = {"stage": name, "settings": mark, "sha256": absent[at], **settings, **found}
                        print(json.dumps(entry), file=file, flush=True)
                        self._entries[mark, absent[at]] = entry
        return {key: self._entries[mark, key] for key in hashes}
