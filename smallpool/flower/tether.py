"""
Runs a command for as long as standard input stays open, then ends it and all that it started.

The starter holds the other end of that pipe, so nothing outlives it, even if it is killed.
It must start this as the leader of a new process group.
"""

import os
import signal
import subprocess
import sys
import threading


def _end_all() -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(os.getpid())], check=False)
    else:
        os.killpg(os.getpid(), signal.SIGKILL)


def _end_when_let_go() -> None:
    os.read(sys.stdin.fileno(), 1)
    _end_all()


if __name__ == "__main__":
    try:
        command = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
        threading.Thread(target=_end_when_let_go, daemon=True).start()
        command.wait()
    except OSError as error:
        print(error, file=sys.stderr, flush=True)
    finally:
        _end_all()
