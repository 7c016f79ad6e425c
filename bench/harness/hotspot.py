"""The command that runs hotspot/hotspot.cc inside a JVM: the one in JAVA_HOME, or on the PATH."""
import functools
import os
import re
from pathlib import Path

from . import process
from .jobs import Settings
from .process import Words
from .trackers import Missing

TRACKERS = ("hotspot-off", "hotspot-summary", "hotspot-detail")


def home() -> Path:
    return Path(os.environ.get("JAVA_HOME") or Path(process.require("java")).resolve().parents[1])


def command(settings: Settings, tracker: str) -> Words:
    jar, library = settings.built("hotspot/hotspot.jar"), settings.built("hotspot/libhotspot.so")
    if not library.exists():
        raise Missing("HotSpot: the build found no JDK")
    return [
        home() / "bin/java",
        f"-XX:NativeMemoryTracking={tracker.removeprefix('hotspot-')}",
        "-XX:+UnlockDiagnosticVMOptions",
        "-XX:+WhiteBoxAPI",
        "-XX:+UseSerialGC",  # with -Xint, no thread of the JVM's own takes a core
        "-Xint",
        f"-Xbootclasspath/a:{jar}",
        "HotSpot",
        library,
        *_allocator_offsets(),
    ]


@functools.cache
def _allocator_offsets() -> list[str]:
    libjvm = home() / "lib/server/libjvm.so"
    symbols = process.run(["nm", libjvm]).decode() if libjvm.exists() else ""
    offsets = []
    for name in ("_ZN2os6mallocEm(?:8MEMFLAGS|6MemTag)", "_ZN2os4freeEPv"):
        found = re.search(rf"^(\w+) t {name}$", symbols, re.MULTILINE)
        if found is None:
            raise Missing(f"HotSpot: no symbols for os::malloc in {libjvm}")
        offsets.append(str(int(found[1], 16)))
    return offsets
