"""Which rank wrote a file, from its name and from its neighbours' names."""

import os
import re

_IN_NAME = re.compile(r".*(?:^|[_.-])rank_?(\d{1,9}|none)(?:_pid_(\d+)_host_([A-Za-z0-9-]+))?(?=[_.-]|$)")
_FOLDER = re.compile(r"rank_(\d{1,9})")


class RankBook:
    """A process writes to a rankless file until its rank is known; that file belongs to the same rank."""

    def __init__(self) -> None:
        self._named: dict[str, int] = {}
        self._process_of: dict[str, tuple[str, str]] = {}
        self._ranks_of: dict[tuple[str, ...], set[int]] = {}

    def add(self, path: str) -> None:
        folder, name = os.path.split(os.path.abspath(path))
        found = _IN_NAME.match(name)
        rank = int(found[1]) if found and found[1] != "none" else _rank_of_folder(folder)
        if rank is not None:
            self._named[path] = rank
        if found and found[2]:
            process = self._process_of[path] = (found[3], found[2])
            if rank is not None:
                self._ranks_of.setdefault(process, set()).add(rank)
                self._ranks_of.setdefault((*process, os.path.dirname(path)), set()).add(rank)

    def declare(self, path: str, rank: int) -> None:
        """Our recorder keeps one file, and says in it when the rank becomes known."""
        self._named.setdefault(path, rank)

    def rank(self, path: str) -> int | None:
        if path in self._named or path not in self._process_of:
            return self._named.get(path)
        process = self._process_of[path]
        # Containers reuse host names and pids from run to run, so the same folder counts first.
        ranks = self._ranks_of.get((*process, os.path.dirname(path))) or self._ranks_of.get(process, set())
        return next(iter(ranks)) if len(ranks) == 1 else None


def _rank_of_folder(folder: str) -> int | None:
    # Old parsed output has one more level below rank_N.
    for name in reversed(folder.split(os.sep)[-2:]):
        if found := _FOLDER.fullmatch(name):
            return int(found[1])
    return None
