"""What a reader needs to know about where a run was made."""
import datetime
import os
import platform
import re
import shlex
import sys
from pathlib import Path

from . import hotspot, process
from .jobs import SOURCE, Settings
from .process import Failure, Words
from .trackers import Missing

CORES = len(os.sched_getaffinity(0))


def describe(settings: Settings) -> dict[str, str]:
    cache = (settings.build / "CMakeCache.txt").read_text()
    return {
        "command": shlex.join(["bench/run", *sys.argv[1:]]),
        "date": datetime.date.today().isoformat(),
        "commit": _first_line(["git", "-C", SOURCE, "describe", "--always", "--dirty"]),
        "cpu": _find(r"Model name:\s*(.*)", process.run(["env", "LC_ALL=C", "lscpu"]).decode()),
        "cores": str(CORES),
        "load": f"{os.getloadavg()[0]:.1f}",
        "system": f"{platform.freedesktop_os_release()['PRETTY_NAME']}, {platform.machine()}",
        "libc": " ".join(platform.libc_ver()),
        "compiler": _first_line([_find(r"CMAKE_C_COMPILER:\w+=(.*)", cache), "--version"]),
        "build": _find(r"CMAKE_BUILD_TYPE:\w+=(.*)", cache),
        "hotspot": _java_version(),
        "heaptrack": _first_line(["heaptrack", "--version"]),
    }


def _find(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[1] if found else "unknown"


def _first_line(command: Words) -> str:
    try:
        return process.run(command).decode().partition("\n")[0]
    except (Missing, Failure):
        return "unknown"


def _java_version() -> str:
    try:
        return _first_line([Path(hotspot.home(), "bin/java"), "--version"])
    except Missing:
        return "unknown"
