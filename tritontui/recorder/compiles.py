"""Wraps `triton.compile`. Triton's own listener is left to the program, and never hears of failures."""

import functools
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from . import failures, session
from .faults import guarded
from .import_hooks import existing
from .kernels import from_compiled, record_compilation

_local = threading.local()


class Attempt:
    """One call of the compiler, watched stage by stage."""

    def __init__(self, compile: Callable[[], Any]) -> None:
        self.compile = compile
        self.started = time.perf_counter()
        self.backend: Any = None
        self.stage_starts: list[tuple[str, float]] = []
        self.last_end = 0.0
        self.initial_ir: str | None = None
        self.running: str | None = None
        """The stage that has begun and not ended."""

    def watch(self, backend: Any) -> None:
        self.backend, add_stages = backend, backend.add_stages

        def add_watched_stages(stages: dict[str, Any], *arguments: Any, **named: Any) -> Any:
            del backend.add_stages
            result = add_stages(stages, *arguments, **named)
            stages.update(
                {name: functools.partial(self._run_stage, name, run) for name, run in stages.items()}
            )
            return result

        backend.add_stages = add_watched_stages

    def _run_stage(self, name: str, run: Callable[..., Any], module: Any, metadata: dict[str, Any]) -> Any:
        if name == "ttir" and "triton.knobs" not in sys.modules:
            with guarded:
                self.initial_ir = str(module)  # Triton 3.3 keeps no .source
        self.stage_starts.append((name, time.perf_counter()))
        self.running = name
        result = run(module, metadata)
        self.running, self.last_end = None, time.perf_counter()
        return result

    def times(self) -> dict[str, Any] | None:
        """In microseconds, in the shape of Triton's own."""
        if not self.stage_starts:
            return None
        marks = [self.started, *(start for _, start in self.stage_starts), self.last_end, time.perf_counter()]
        first, *spans, last = (max(0, int((marks[i + 1] - marks[i]) * 1e6)) for i in range(len(marks) - 1))
        stages = [[name, span] for (name, _), span in zip(self.stage_starts, spans, strict=True)]
        return {"ir_initialization": first, "lowering_stages": stages, "store_results": last}


def patch(compiler: Any, late: bool) -> None:
    compile_kernel, make_backend = compiler.compile, compiler.make_backend

    @functools.wraps(make_backend)
    def watched_make_backend(*arguments: Any, **named: Any) -> Any:
        backend = make_backend(*arguments, **named)
        attempt = getattr(_local, "attempt", None)
        if attempt is not None and attempt.backend is None:
            with guarded:
                attempt.watch(backend)
        return backend

    @functools.wraps(compile_kernel)
    def recorded_compile(*arguments: Any, **named: Any) -> Any:
        recording = session.current
        if recording is None:
            return compile_kernel(*arguments, **named)
        outer, attempt = (
            getattr(_local, "attempt", None),
            Attempt(lambda: compile_kernel(*arguments, **named)),
        )
        _local.attempt = attempt
        try:
            compiled = compile_kernel(*arguments, **named)
        except Exception as error:
            with guarded:
                source = arguments[0] if arguments else named.get("src")
                failures.record_compile_failure(recording, error, source, attempt)
            raise
        finally:
            _local.attempt = outer
            if attempt.backend is not None:
                vars(attempt.backend).pop("add_stages", None)
        with guarded:
            if recording.settings.wants(compiled.name):
                kernel = from_compiled(compiled)
                if attempt.initial_ir:
                    kernel.artifacts = {"source": attempt.initial_ir, **kernel.artifacts}
                record_compilation(recording, kernel, attempt.times())
        return compiled

    compiler.compile, compiler.make_backend = recorded_compile, watched_make_backend
    if late:
        # Whatever took its own reference to the function before now.
        jit_functions = existing(sys.modules["triton.runtime.jit"].JITFunction)
        for holder in (sys.modules["triton"], sys.modules["triton.compiler"], *jit_functions):
            if vars(holder).get("compile") is compile_kernel:
                vars(holder)["compile"] = recorded_compile
