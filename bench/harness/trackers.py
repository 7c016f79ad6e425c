"""The configurations under comparison, and how to switch each one on in a process."""
import ctypes.util
import functools
from dataclasses import dataclass, field
from pathlib import Path

UNTRACKED = "untracked"
LEVELS = ("summary", "sampled", "detail-4", "detail")
NMT = ("off", *LEVELS, "sampled-on-jemalloc", "detail-on-jemalloc")
PROFILERS = ("heaptrack", "gperftools", "jemalloc-exact", "jemalloc-sampled")
HOTSPOT = ("hotspot-summary", "hotspot-detail")


class Missing(Exception):
    """A peer or a program is not installed. The run goes on, and names it."""


@dataclass(frozen=True)
class Tracker:
    baseline: str = UNTRACKED  # the same allocator, untracked
    preload: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    leaves_a_file: bool = False  # in {output}: the proof that it ran
    slowness: int = 1  # timed loops are this many times shorter


_NMT = "{build}/lib/libnmt-preload.so"
_HEAPTRACK = "/usr/lib/heaptrack/libheaptrack_preload.so"
_JEMALLOC_PROFILE = "prof:true,prof_final:true,prof_prefix:{output}/profile"
_DETAIL = {"NMT_LEVEL": "detail", "NMT_MEMORY": "4G"}  # a shortened stack would be a cheaper one

TRACKERS = {
    UNTRACKED: Tracker(),
    "floor": Tracker(preload=("{build}/bench/instruments/libfloor.so",)),
    "off": Tracker(preload=(_NMT,), variables={"NMT_LEVEL": "off"}),
    "summary": Tracker(preload=(_NMT,), variables={"NMT_LEVEL": "summary"}),
    "sampled": Tracker(preload=(_NMT,), variables={"NMT_LEVEL": "sampled"}),
    "detail-4": Tracker(preload=(_NMT,), variables={**_DETAIL, "NMT_DEPTH": "4"}),
    "detail": Tracker(preload=(_NMT,), variables=_DETAIL),
    "hotspot-off": Tracker("hotspot-off"),
    "hotspot-summary": Tracker("hotspot-off", slowness=2),
    "hotspot-detail": Tracker("hotspot-off", slowness=4),
    # Its fastest mode: raw events straight to a file, with no interpreter and no compression.
    "heaptrack": Tracker(
        preload=(_HEAPTRACK,),
        variables={"DUMP_HEAPTRACK_OUTPUT": "{output}/events"},
        leaves_a_file=True,
        slowness=25,
    ),
    "tcmalloc": Tracker("tcmalloc", ("tcmalloc",)),
    "gperftools": Tracker(
        "tcmalloc",
        ("gcc_s", "tcmalloc"),
        {"HEAPPROFILE": "{output}/profile", "TCMALLOC_STACKTRACE_METHOD": "libgcc"},
        leaves_a_file=True,
        slowness=50,
    ),
    "jemalloc": Tracker("jemalloc", ("jemalloc",)),
    "jemalloc-exact": Tracker(
        "jemalloc",
        ("jemalloc",),
        {"MALLOC_CONF": _JEMALLOC_PROFILE + ",lg_prof_sample:0,prof_accum:true"},
        leaves_a_file=True,
        slowness=100,
    ),
    "jemalloc-sampled": Tracker(
        "jemalloc", ("jemalloc",), {"MALLOC_CONF": _JEMALLOC_PROFILE}, leaves_a_file=True
    ),
    "sampled-on-jemalloc": Tracker("jemalloc", (_NMT, "jemalloc"), {"NMT_LEVEL": "sampled"}),
    "detail-on-jemalloc": Tracker("jemalloc", (_NMT, "jemalloc"), _DETAIL),
}


def baseline_of(tracker: str) -> str:
    return TRACKERS[tracker].baseline


def environment(name: str, build: Path, output: Path) -> dict[str, str]:
    """The variables that switch the tracker on, with its files going into the folder output."""
    tracker = TRACKERS[name]
    variables = {key: text.format(output=output) for key, text in tracker.variables.items()}
    if tracker.preload:
        libraries = (_find_library(library.format(build=build)) for library in tracker.preload)
        variables["LD_PRELOAD"] = ":".join(libraries)
    return variables


@functools.cache
def _find_library(name: str) -> str:
    if name.startswith("/"):
        if not Path(name).exists():
            raise Missing(f"{name} not found")
        return name
    found = ctypes.util.find_library(name)
    if found is None:
        raise Missing(f"lib{name} not found")
    return found
