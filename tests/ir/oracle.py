"""A second, naive reading of locations that shares no code with the product's."""

import re
from posixpath import basename


def _mlir(text):
    aliases = dict(re.findall(r"^(#loc\d*) = loc\((.*)\)$", text, re.M))
    for number, line in enumerate(text.split("\n"), 1):
        found = re.search(r" loc\((#loc\d*)\)$", line)
        if found and not line.startswith("#"):
            location = found[1]
            while "#loc" in location:
                location = re.sub(r"#loc\d*", lambda alias: aliases[alias[0]], location)
            yield number, re.findall(r'([^"/]+)":(\d+):', location)


def _llir(text):
    nodes = dict(re.findall(r"^(!\d+) = (.*)$", text, re.M))

    def field(node, name):
        found = re.search(rf'\b{name}: "?([^,)"]*)', nodes[node])
        return found and found[1]

    for number, line in enumerate(text.split("\n"), 1):
        found = re.search(r", !dbg (!\d+)", line)
        node, places = found and found[1], []
        while node:
            places.append(
                (basename(field(field(field(node, "scope"), "file"), "filename")), field(node, "line"))
            )
            node = field(node, "inlinedAt")
        yield number, places


def _assembly(text):
    places, latest, in_asm = [], {}, False
    for number, line in enumerate(text.split("\n"), 1):
        in_asm = "begin inline asm" in line or (in_asm and "end inline asm" not in line)
        if re.match(r"\s*\.loc\s", line) and not in_asm:
            parent = re.search(r"inlined_at (\d+ \d+ \d+)", line)
            places = re.findall(r"([\w.]+\.py):(\d+)", line) + (latest[parent[1]] if parent else [])
            latest[" ".join(re.findall(r"\d+", line)[:3])] = places
        elif "func_end" in line:
            places = []
        elif re.match(r"\s*(@\S+ )?[a-z][\w.:]*(\s|;|$)", line) and not line.strip().endswith(":"):
            yield number, places


def _sass(text, ptx):
    from_ptx, ptx_line, previous = dict(_assembly(ptx)), None, ""
    for number, line in enumerate(text.split("\n"), 1):
        if found := re.search(r'ptx_txt", line (\d+)', line):
            ptx_line = int(found[1])
        elif "@function" in line or (previous.endswith(":") and f"BRA `({previous[:-1]})" in line):
            ptx_line = None  # ptxas's own subroutines, and the self-branch and padding at the end
        elif re.search(r"/\*[0-9a-f]{4,}\*/", line):
            yield number, from_ptx.get(ptx_line, [])
        previous = line


def places(stages, stage):
    """For each op or instruction, the (base name, line) pairs that its chain names."""
    text = stages[stage]
    readers = {
        "llir": _llir,
        "ptx": _assembly,
        "amdgcn": _assembly,
        "sass": lambda text: _sass(text, stages["ptx"]),
    }
    found = readers.get(stage, _mlir)(text)
    return {number: {(file, int(line)) for file, line in pairs if int(line)} for number, pairs in found}
