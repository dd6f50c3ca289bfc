"""JSON as tracers write it: bare NaN, lone surrogates, and any key missing or of the wrong type."""

import json
import math
from typing import Any

import orjson

from tritontui.trace.limits import MAX_NESTING

_NON_FINITE = {"NaN": "nan", "Infinity": "inf", "-Infinity": "-inf"}
TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"


def loads(data: bytes | memoryview) -> Any:
    """Parse one value, or raise ValueError. Non-finite floats become strings, as TritonParse writes them."""
    try:
        value = orjson.loads(data)
    except orjson.JSONDecodeError:
        try:
            text = bytes(data).decode("utf-8-sig")
            value = json.loads(text, parse_constant=_NON_FINITE.get, parse_float=_float)
        except RecursionError:
            raise ValueError(TOO_DEEP) from None
    # Counting brackets is much quicker than a walk, and rules out most records.
    shallow = isinstance(data, bytes) and data.count(b"[") + data.count(b"{") < MAX_NESTING
    if not shallow and _too_deep(value):
        raise ValueError(TOO_DEEP)
    return value


def _float(text: str) -> float | str:
    number = float(text)
    return number if math.isfinite(number) else str(number)


def _too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(MAX_NESTING):
        if not level:
            break
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    return bool(level)


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_int(value: object) -> int | None:
    return value if type(value) is int else None


def as_str(value: object) -> str:
    return value if isinstance(value, str) else ""
