"""Runs commands and servers for the hosts. A failure is an AssertionError."""

import contextlib
import os
import shutil
import subprocess
import time

from isolation import NOBODY

TIME_LIMIT_S = 900


class Skipped(Exception):
    """A host is not installed."""


def output(*command, check=True, timeout=TIME_LIMIT_S, **options):
    done = subprocess.run([str(word) for word in command], stdin=subprocess.DEVNULL, text=True,
                          capture_output=True, timeout=timeout, **options)
    assert not check or done.returncode == 0, f"{command}: {done.returncode}\n{done.stderr[-2000:]}"
    return done.stdout


@contextlib.contextmanager
def server(command, is_ready, **options):
    """Yields its PID once the server answers. It must then end cleanly on SIGTERM."""
    process = subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL,
                               stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        wait_until(is_ready)
        yield process.pid
    finally:
        process.terminate()
        status = process.wait(TIME_LIMIT_S)
    assert status == 0, f"the server ended with {status}"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited a minute in vain"
        time.sleep(0.05)


@contextlib.contextmanager
def dialogue(*command, **options):
    """Yields a function that sends a line and returns the next. The command must then succeed."""
    with subprocess.Popen([str(word) for word in command], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          **options) as process:
        def ask(line):
            with contextlib.suppress(BrokenPipeError):
                os.write(process.stdin.fileno(), f"{line}\n".encode())
            answer = process.stdout.readline()
            assert answer, f"{command[0]} ended with {process.wait()}: {process.stderr.read()}"
            return answer.strip()

        yield ask
    assert process.returncode == 0, f"{command[0]} ended with {process.returncode}"


def ordinary_user(folder, **variables):
    """Options that run a command in the folder, which becomes its home, and never as root."""
    options = {"cwd": folder, "env": {**os.environ, "HOME": str(folder), **variables}}
    if os.geteuid() != 0:
        return options
    shutil.chown(folder, NOBODY, NOBODY)
    return {**options, "user": NOBODY, "group": NOBODY, "extra_groups": []}
