"""Starts the measured processes, and refuses their figures unless they ran as intended."""
import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from . import trackers
from .jobs import Settings
from .trackers import Missing

Words = Sequence[str | Path]

TIME_LIMIT_SECONDS = 600
_TRACKER_VARIABLES = ("LD_PRELOAD", "NMT_", "MALLOC_CONF")  # how their names begin


class Failure(Exception):
    """A job went wrong. The run goes on, names it, and ends with a non-zero status."""


def require(program: str | Path) -> str:
    found = shutil.which(program)
    if found is None:
        raise Missing(f"{program} not found")
    return str(found)


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="nmt-bench-") as folder:
        yield Path(folder)


@contextlib.contextmanager
def started(command: Words) -> Iterator[subprocess.Popen[bytes]]:
    """The process, in a group of its own that does not outlive the block."""
    require(command[0])
    clean = {
        name: text for name, text in os.environ.items() if not name.startswith(_TRACKER_VARIABLES)
    }
    with subprocess.Popen(
        command,
        env=clean,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def finish(process: subprocess.Popen[bytes]) -> bytes:
    try:
        output, errors = process.communicate(timeout=TIME_LIMIT_SECONDS)
    except subprocess.TimeoutExpired:
        raise Failure(f"still running after {TIME_LIMIT_SECONDS} s") from None
    if process.returncode != 0 or b"cannot be preloaded" in errors:
        last_lines = errors.decode(errors="replace").strip().splitlines()[-2:]
        raise Failure("; ".join(last_lines) or f"status {process.returncode}")
    return output


def run(command: Words) -> bytes:
    with started(command) as process:
        return finish(process)


def assignments(variables: Mapping[str, object]) -> list[str]:
    return [f"{name}={value}" for name, value in variables.items()]


@contextlib.contextmanager
def tracking(settings: Settings, tracker: str, linked: bool = False) -> Iterator[dict[str, str]]:
    """The tracker's variables. A peer that then leaves no profile was not really on.

    A program that has nmt linked gets no shim.
    """
    with scratch() as output:
        try:
            variables = trackers.environment(tracker, settings.build, output)
        except Missing as missing:
            raise Missing(f"{tracker}: {missing}") from None
        if linked and tracker in trackers.LEVELS + ("off",):
            del variables["LD_PRELOAD"]
        yield variables
        if trackers.TRACKERS[tracker].leaves_a_file and not any(output.iterdir()):
            raise Failure("it wrote no profile")


class Launcher:
    """A command prefix that measures the rest of the command: see instruments/launch.c."""

    def __init__(self, settings: Settings, folder: Path, runs: int = 1) -> None:
        self._result = folder / "cost.json"
        launch = require(settings.built("instruments/launch"))
        self.prefix: Words = [launch, self._result, str(runs)]

    def cost(self) -> dict[str, float]:
        return read_figures(self._result)


def read_figures(path: Path) -> dict[str, float]:
    return {name: float(value) for name, value in json.loads(path.read_text()).items()}
