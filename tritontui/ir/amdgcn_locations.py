"""Locations in AMDGCN assembly."""

import re

from tritontui.ir.loc_directives import LocReader
from tritontui.ir.located import Frame, Located

_DEBUG = re.compile(r"\.(?:file|cfi_|Ltmp\d|Lfunc_(?:begin|end))")
_SECTION = re.compile(r"\.(?:section\b|text\b|amdgpu_metadata)")
_FUNCTION = re.compile(r"\.type\s+([^,\s]+),\s*@function")
_INSTRUCTION = re.compile(r"[a-z]\w*+(?!\S)")


def read_amdgcn(lines: list[str], located: Located) -> None:
    locs = LocReader(lines)
    first_frames: dict[str, Frame] = {}
    function = ""
    in_debug_section = False
    for number, line in enumerate(lines, 1):
        text = line.strip()
        if _SECTION.match(text):
            in_debug_section = ".debug_" in text
            locs.reset()
        if in_debug_section or _DEBUG.match(text):
            located.noise.add(number)
        elif text.startswith((".loc\t", ".loc ")):
            located.noise.add(number)
            locs.read(text)
            if locs.chain:
                first_frames.setdefault(function, locs.chain[-1])
        elif found := _FUNCTION.match(text):
            function = found[1]
            locs.reset()
        elif text.startswith(".amdhsa_kernel "):
            located.entry = located.entry or first_frames.get(text.split()[1])
        elif locs.chain and _INSTRUCTION.match(text):
            located.chains[number] = locs.chain
