"""Regenerates screenshots/ by driving the real app on the demo trace."""

import asyncio
import os
import re
from dataclasses import replace
from pathlib import Path

from tritontui.cli.demo import FOLDER, SOURCES
from tritontui.ir.stages import STAGES
from tritontui.trace.index import TraceIndex
from tritontui.ui.app import TritonTui
from tritontui.ui.options import AppOptions

OUTPUT = Path(__file__).resolve().parent.parent / "screenshots"
SHOTS = {
    "code": ((180, 38), AppOptions(kernel="softmax"), "j j j"),
    "inlined": (
        (180, 38),
        AppOptions(kernel="centred_gelu", panes=["python", "ptx", "sass"], theme="light"),
        "tab tab / S H F L enter escape",
    ),
    "overview": ((140, 50), AppOptions(kernel="d45051"), "2"),
    "launches": ((180, 30), AppOptions(kernel="add"), "3 j"),
    "failure": ((120, 24), AppOptions(kernel="does_not_compile"), ""),
    "narrow": ((80, 24), AppOptions(kernel="softmax", panes=["python", "sass"]), "j j j j j"),
}


def self_contained(svg):
    """Without the web font, and with a size at which common fixed-width fonts fill Rich's cells."""
    svg = re.sub(r"@font-face \{.*?\}\s*", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code", "DejaVu Sans Mono, Menlo").replace("font-size: 20px", "font-size: 20.27px")
    svg = svg.replace("<text ", '<text xml:space="preserve" ')
    return re.sub(r"terminal-\d+", "terminal", svg)


async def shoot(name, size, options, keys):
    index = TraceIndex([FOLDER.name], STAGES)
    index.read_all()
    options = replace(options, path_maps=[SOURCES._replace(local=FOLDER.name)])
    app = TritonTui(index, options)
    async with app.run_test(size=size) as pilot:
        await pilot.press(*keys.split())
        await pilot.pause(0.3)
        (OUTPUT / f"{name}.svg").write_text(self_contained(app.export_screenshot(simplify=True)))


os.chdir(FOLDER.parent)  # so that the pictures hold relative paths only
os.environ["COLORTERM"] = "truecolor"
os.environ.pop("NO_COLOR", None)
for shot, recipe in SHOTS.items():
    asyncio.run(shoot(shot, *recipe))
