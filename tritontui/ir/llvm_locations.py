"""Locations in LLVM IR: `!dbg` attachments and the metadata behind them."""

import re

from tritontui.ir.escapes import STRING, unescape_hex
from tritontui.ir.located import TOO_DEEP, Chain, Frame, Located, UnusableLocations, source_path
from tritontui.trace.limits import MAX_CHAIN_DEPTH

_NODE = re.compile(r"(!\d+) = (?:distinct )?!(DI\w+)\(")
_FIELD = re.compile(rf"\b(\w+): (?:{STRING}|([^,)]*))")
_ATTACHMENT = re.compile(r",? !dbg (!\d+)")
_NUMBER = re.compile(r"[0-9]{1,9}")


def without_attachments(line: str) -> str:
    return _ATTACHMENT.sub("", line)


class _Metadata:
    def __init__(self) -> None:
        self.nodes: dict[str, str] = {}
        self._chains: dict[str, Chain] = {}
        self._files: dict[str, str] = {}

    def chain(self, node: str) -> Chain:
        if node not in self._chains:
            frames, current = [], node
            visited: set[str] = set()
            while current in self.nodes:
                if current in visited:
                    raise UnusableLocations(f"the location {current} is inlined into itself")
                if len(visited) == MAX_CHAIN_DEPTH:
                    raise UnusableLocations(TOO_DEEP)
                visited.add(current)
                fields = self._fields(current)
                file = self._file(current)
                if file and (line := _number(fields.get("line", ""))):
                    frames.append(Frame(file, line, _number(fields.get("column", ""))))
                current = fields.get("inlinedAt", "")
            self._chains[node] = tuple(frames)
        return self._chains[node]

    def _fields(self, node: str) -> dict[str, str]:
        return {name: string or value for name, string, value in _FIELD.findall(self.nodes.get(node, ""))}

    def _file(self, node: str) -> str:
        """Follows scopes outwards to the first that names a file."""
        path: list[str] = []
        while node in self.nodes and node not in self._files and len(path) < MAX_CHAIN_DEPTH:
            path.append(node)
            fields = self._fields(node)
            if "filename" in fields:
                name, directory = fields["filename"], fields.get("directory", "")
                self._files[node] = source_path(unescape_hex(name), unescape_hex(directory))
                break
            node = fields.get("file") or fields.get("scope", "")
        file = self._files.get(node, "")
        self._files.update(dict.fromkeys(path, file))
        return file


def _number(text: str) -> int:
    return int(text) if _NUMBER.fullmatch(text) else 0


def read_llvm(lines: list[str], located: Located) -> None:
    metadata = _Metadata()
    definitions = {}
    for number, line in enumerate(lines, 1):
        if line.startswith("!"):
            if node := _NODE.match(line):
                metadata.nodes[node[1]] = line[node.end() :]
                if node[2] == "DILocation":
                    definitions[number] = node[1]
            if node or line.startswith("!llvm.dbg"):
                located.noise.add(number)
    switch = 0
    for number, line in enumerate(lines, 1):
        start = line.rfind(" !dbg !")
        if start < 0:
            if line.endswith("["):
                switch = number
            elif "#dbg_" in line:
                located.noise.add(number)
            continue
        attachment = _ATTACHMENT.match(line, start)
        if attachment is None or line.startswith(("!", "@", "declare", ";")):
            continue
        if chain := metadata.chain(attachment[1]):
            located.chains[number] = chain
            if line.startswith("define") and "_kernel " in line.partition("@")[0]:
                located.entry = located.entry or chain[0]
            elif switch and line.lstrip().startswith("]"):
                located.chains[switch] = chain
                located.continuations.add(number)
    for number, name in definitions.items():
        located.definitions[number] = (name, metadata.chain(name))
