"""One stage's ops, indexed by where they came from."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from tritontui.ir.located import Chain, Frame, Located

Place = tuple[str, int]
"""A source file and a line of it."""


class WholeChains:
    """The chains of a stage that keeps all callers, for completing those of a stage that does not."""

    def __init__(self, chains: Iterable[Chain] = ()) -> None:
        self._all = dict.fromkeys(chains)
        self._by_innermost: dict[Place, list[Chain]] = defaultdict(list)
        files: dict[str, set[str]] = defaultdict(set)
        for chain in self._all:
            self._by_innermost[posixpath.basename(chain[0].file), chain[0].line].append(chain)
            for frame in chain:
                files[posixpath.basename(frame.file)].add(frame.file)
        self._paths = {name: paths.pop() for name, paths in files.items() if len(paths) == 1}

    def complete(self, chain: Chain) -> tuple[Chain, tuple[Chain, ...]]:
        """The chain with full paths, and every whole chain that it may be the remains of."""
        if chain in self._all:
            return chain, (chain,)
        near = self._by_innermost.get((posixpath.basename(chain[0].file), chain[0].line), [])
        near = [
            whole for whole in near if _fits(chain[0], whole[0]) and _same_file(chain[0].file, whole[0].file)
        ]
        if found := [whole for whole in near if len(whole) == len(chain) and all(map(_fits, chain, whole))]:
            paths = [frame.file for frame in found[0]]
            return tuple(frame._replace(file=path) for frame, path in zip(chain, paths, strict=True)), tuple(
                found
            )
        if len(chain) == 2:
            near = [whole for whole in near if len(whole) > 2 and _fits(chain[1], whole[-1])]
        spelled = tuple(frame._replace(file=self._paths.get(frame.file, frame.file)) for frame in chain)
        return spelled, tuple(near if near and len(chain) <= 2 else [spelled])


def _same_file(one: str, other: str) -> bool:
    """A relative path is made absolute in some stages."""
    shorter, longer = sorted((one, other), key=len)
    return one == other or (not shorter.startswith("/") and longer.endswith(f"/{shorter}"))


def _fits(partial: Frame, whole: Frame) -> bool:
    # Callers in PTX comments have base names only, so their directory is at best inferred.
    return (
        partial.line == whole.line
        and partial.column in (None, whole.column)
        and (partial.file == whole.file or posixpath.basename(partial.file) == posixpath.basename(whole.file))
    )


class StageLinks:
    def __init__(self, located: Located, whole: WholeChains) -> None:
        self.located = located
        self.chains: dict[int, Chain] = {}
        """What the text itself says of each line."""
        self.candidates: dict[int, tuple[Chain, ...]] = {}
        """The whole chains that each line has, or may have."""
        self.approximate = set(located.uncertain)
        completed: dict[Chain, tuple[Chain, tuple[Chain, ...], bool]] = {}
        for line, chain in located.chains.items():
            if chain not in completed:
                spelled, candidates = whole.complete(chain)
                completed[chain] = (spelled, candidates, candidates != (spelled,) or chain[0].column is None)
            self.chains[line], self.candidates[line], lossy = completed[chain]
            if lossy:
                self.approximate.add(line)
        self.candidates.update(located.fused)

    @cached_property
    def by_chain(self) -> dict[Chain, list[int]]:
        lines = defaultdict(list)
        for line, candidates in self.candidates.items():
            for chain in candidates:
                lines[chain].append(line)
        return dict(lines)

    @cached_property
    def by_place(self) -> dict[Place, list[int]]:
        """Lines with the place anywhere in their chain."""
        lines: dict[Place, set[int]] = defaultdict(set)
        for chain, numbers in self.by_chain.items():
            for frame in chain:
                lines[frame.file, frame.line].update(numbers)
        return {place: sorted(numbers) for place, numbers in lines.items()}

    @cached_property
    def by_kernel_line(self) -> dict[Place, set[int]]:
        lines: dict[Place, set[int]] = defaultdict(set)
        for chain, numbers in self.by_chain.items():
            lines[chain[-1].file, chain[-1].line].update(numbers)
        return dict(lines)

    @cached_property
    def by_ptx_line(self) -> dict[int, list[int]]:
        lines = defaultdict(list)
        for line, ptx_line in self.located.ptx_lines.items():
            lines[ptx_line].append(line)
        return dict(lines)

    def states(self, line: int, place: Place) -> bool:
        """Whether the text itself puts the line at that place, with nothing inferred."""
        if line not in self.approximate:
            return True
        return line not in self.located.uncertain and any(frame[:2] == place for frame in self.chains[line])
