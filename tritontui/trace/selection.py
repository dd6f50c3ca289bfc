"""What `-k KERNEL` means."""

import re
from difflib import get_close_matches
from fnmatch import fnmatchcase

from tritontui.trace.catalog import KernelEntry
from tritontui.trace.errors import TraceError


def matching(kernels: list[KernelEntry], query: str) -> list[KernelEntry]:
    """By exact name, else by glob, else by a hash prefix of six digits or more."""
    if found := [kernel for kernel in kernels if kernel.name == query]:
        return found
    if found := [kernel for kernel in kernels if fnmatchcase(kernel.name, query)]:
        return found
    prefix = query.lower() if re.fullmatch(r"[0-9a-fA-F]+", query) else query
    return [kernel for kernel in kernels if kernel.hash.startswith(prefix)] if len(query) >= 6 else []


class SeveralMatch(TraceError):
    def __init__(self, query: str | None, kernels: list[KernelEntry]) -> None:
        what = f"match {query!r}" if query else "are in the trace"
        super().__init__(f"{len(kernels)} kernels {what}: choose one by the start of its hash")
        self.kernels = kernels


def some_match(kernels: list[KernelEntry], query: str) -> list[KernelEntry]:
    """Like `matching`, but raises TraceError when there is none."""
    if found := matching(kernels, query):
        return found
    names = list(dict.fromkeys(kernel.name for kernel in kernels))
    close = [name for name in names if query in name][:3] or get_close_matches(query, names)
    hint = f"; did you mean {' or '.join(close)}?" if close else ""
    if not close and len(query) < 6 and any(kernel.hash.startswith(query) for kernel in kernels):
        hint = "; a hash prefix needs six digits or more"
    raise TraceError(f"no kernel matches {query!r}{hint}")


def only_match(kernels: list[KernelEntry], query: str | None) -> KernelEntry:
    found = kernels if query is None else some_match(kernels, query)
    # Launches that named no hash are not another variant to choose from.
    found = [kernel for kernel in found if not kernel.hashless] or found
    if len(found) > 1:
        raise SeveralMatch(query, found)
    return found[0]
