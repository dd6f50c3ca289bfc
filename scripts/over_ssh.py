"""Drives the app through a real sshd on loopback, with throwaway keys: open, move, follow, copy, quit, drop.

python -m scripts.over_ssh        (needs openssh-server and openssh-client)
"""

import base64
import getpass
import os
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.samples import H200, append, compilation, ndjson, records_of
from tests.terminal import TRITONTUI, Terminal


@contextmanager
def ssh_server(folder):
    """Gives the command that logs in."""
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    settings = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": folder / "host",
        "AuthorizedKeysFile": folder / "user.pub",
        "PidFile": "none",
        "StrictModes": "no",
        "PasswordAuthentication": "no",
        "KbdInteractiveAuthentication": "no",
    }
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # sshd insists on it when root
    options = [f"-o{key}={value}" for key, value in settings.items()]
    server = subprocess.Popen([shutil.which("sshd") or "/usr/sbin/sshd", "-D", "-f", "/dev/null", *options])
    try:
        wait(lambda: accepts(port), "sshd to listen")
        client = ["-F", "/dev/null", "-i", folder / "user", f"-oUserKnownHostsFile={folder / 'known_hosts'}"]
        yield ["ssh", "-t", *client, "-oIdentitiesOnly=yes", "-p", port, f"{getpass.getuser()}@127.0.0.1"]
    finally:
        server.terminate()
        server.wait()


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait(condition, what):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)


def main():
    with tempfile.TemporaryDirectory() as name, ssh_server(folder := Path(name)) as ssh:
        trace, pid_file = folder / "trace.ndjson", folder / "pid"
        trace.write_bytes(ndjson(*records_of(H200)))
        remote = f"echo $$ > {pid_file}; exec {shlex.join([TRITONTUI, str(trace), '-k', 'softmax'])}"
        with Terminal([*ssh, remote]) as terminal:
            terminal.wait_for("tt.get_program_id")
            print("opened")
            terminal.send("jjj")
            terminal.wait_for("kernels.py:56")
            assert re.search(r"▌ *\d+ +shfl\.sync", terminal.text), terminal.text
            print("moved, and tl.max lit up its shuffles")
            terminal.send("f")
            terminal.wait_for("following")
            append(trace, ndjson(compilation("latecomer")))
            terminal.wait_for("latecomer")
            print("followed")
            terminal.send("y")
            terminal.wait_for("Copied")
            copied = base64.b64decode(re.search(rb"\x1b\]52;c;(.*?)\x07", terminal.output)[1])
            assert copied == b"    shifted = x - tl.max(x, axis=0)", copied
            print("copied")
            terminal.send("q")
            assert terminal.wait_for_exit() == 0
            print("quit")
        with Terminal([*ssh, remote]) as terminal:
            terminal.wait_for("tt.get_program_id")
            process = Path("/proc", pid_file.read_text().strip(), "cmdline")
            terminal.process.kill()
            wait(lambda: not process.exists() or not process.read_bytes(), "the app to exit")
            print("exited when the connection dropped")


if __name__ == "__main__":
    main()
