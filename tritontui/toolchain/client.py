"""Starts the worker in an interpreter that has Triton, and makes sure that it does not outlive us."""

import contextlib
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from functools import cached_property
from typing import Any

_WORKER = os.path.join(os.path.dirname(__file__), "worker.py")
_HAS_TRITON = "import importlib.util, sys; sys.exit(importlib.util.find_spec('triton') is None)"
_TIMEOUT_SECONDS = 600


class ToolchainError(Exception):
    """A job could not be done. The message is one line that says why."""


class Toolchain:
    def __init__(self, python: str | None = None) -> None:
        self._chosen = python or os.environ.get("TRITONTUI_PYTHON")
        self._packages: dict[str, str | None] = {}
        self._running: set[subprocess.Popen[bytes]] = set()

    @cached_property
    def python(self) -> str:
        if self._chosen:
            return self._chosen
        if importlib.util.find_spec("triton") is None:
            for other in filter(None, map(shutil.which, ("python", "python3"))):
                if (
                    subprocess.run([other, "-c", _HAS_TRITON], capture_output=True, check=False).returncode
                    == 0
                ):
                    return other
        # Even without Triton, the CUDA toolkit's programs may be there.
        return sys.executable

    def package_folder(self, name: str) -> str | None:
        """Where the chosen interpreter has a package, if that is another interpreter than ours."""
        if name not in self._packages and self.python != sys.executable:
            with contextlib.suppress(ToolchainError):
                self._packages[name] = self.run("package", name=name)["folder"]
        return self._packages.setdefault(name, None)

    def run(self, job: str, **request: Any) -> dict[str, Any]:
        try:
            with tempfile.TemporaryDirectory(prefix="tritontui-") as scratch:
                output, errors = self._exchange({"job": job, "scratch": scratch, **request})
        except OSError as error:
            raise ToolchainError(f"cannot run {self.python}: {error.strerror}") from None
        try:
            reply: dict[str, Any] = json.loads(output.rpartition(b"\n")[2])
        except ValueError:
            last_words = errors.decode(errors="replace").strip().rpartition("\n")[2]
            raise ToolchainError(f"{self.python} stopped: {last_words or 'no output'}") from None
        if "error" in reply:
            raise ToolchainError(reply["error"])
        return reply

    def _exchange(self, request: dict[str, Any]) -> tuple[bytes, bytes]:
        pipe = subprocess.PIPE
        # In a session of its own, so that ptxas is stopped together with the worker.
        with subprocess.Popen(
            [self.python, _WORKER], stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        ) as process:
            self._running.add(process)
            try:
                return process.communicate(json.dumps(request).encode(), _TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                raise ToolchainError(f"no result after {_TIMEOUT_SECONDS} s") from None
            finally:
                _kill(process)
                self._running.discard(process)

    def stop(self) -> None:
        for process in list(self._running):
            _kill(process)


def _kill(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
