"""Real programs: under each tracker, and end to end, from the command to a report."""
import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .. import process
from ..jobs import SOURCE, Cadence, Job, Sample, Settings, jobs_for, samples_of
from ..process import Failure, Words
from ..trackers import UNTRACKED

END_TO_END = " end to end"
# The exact profilers of gperftools and jemalloc need up to a minute for some programs. The default
# set gives them those on which they do best.
_QUICK_FOR_ALL = ("clang", "jq")
# heaptrack's interpreter can take all of a machine's memory.
_HEAPTRACK_LIMIT = ("prlimit", f"--as={16 << 30}")


@dataclass
class Program:
    settings: Settings
    command_with: Callable[[Words], Words]  # takes a prefix
    expected_output: bytes | None = None
    compare_output: bool = True
    linked: bool = False

    def tracked(self, tracker: str) -> list[Sample]:
        with (
            process.scratch() as folder,
            process.tracking(self.settings, tracker, self.linked) as variables,
        ):
            cost, output = self._launch(folder, process.assignments(variables))
        if self.expected_output is None:
            self.expected_output = output
        if self.compare_output and output != self.expected_output:
            raise Failure("its output changed")
        return samples_of(cost)

    def end_to_end(self, tracker: str) -> list[Sample]:
        with process.scratch() as folder:
            if tracker == UNTRACKED:
                return [Sample("total_ms", self._launch(folder, [])[0]["wall_ms"])]
            if tracker == "heaptrack":
                return self._heaptrack_and_print(folder)
            return self._run_and_report(folder)

    def _run_and_report(self, folder: Path) -> list[Sample]:
        nmt, recording = process.require(self.settings.nmt), folder / "run.nmt"
        cost, _ = self._launch(folder, [nmt, "run", "-o", recording, "--"])
        total_ms = cost["wall_ms"] + self._wall_ms(folder, [nmt, "report", recording])
        return samples_of({"total_ms": total_ms, **_census(nmt, recording)})

    def _heaptrack_and_print(self, folder: Path) -> list[Sample]:
        no_window = ["DISPLAY=", "WAYLAND_DISPLAY="]  # or it opens heaptrack_gui at the end
        heaptrack = [process.require("heaptrack"), "-o", str(folder / "run")]
        cost, _ = self._launch(folder, [*no_window, *_HEAPTRACK_LIMIT, *heaptrack])
        print_ms = self._wall_ms(folder, ["heaptrack_print", *folder.glob("run.*")])
        return [Sample("total_ms", cost["wall_ms"] + print_ms)]

    def _launch(self, folder: Path, prefix: Words) -> tuple[dict[str, float], bytes]:
        launcher = process.Launcher(self.settings, folder)
        output = process.run(self.command_with([*launcher.prefix, *prefix]))
        return launcher.cost(), output

    def _wall_ms(self, folder: Path, command: Words) -> float:
        launcher = process.Launcher(self.settings, folder)
        process.run([*launcher.prefix, *command])
        return launcher.cost()["wall_ms"]


def _census(nmt: str, recording: Path) -> dict[str, float]:
    """Folded output merges stacks that differ only within a function: "sites" tells them apart."""
    folded = process.run([nmt, "report", recording, "--format=folded", "--metric=total-blocks"])
    counts = [int(line.rpartition(b" ")[2]) for line in folded.splitlines()]
    with contextlib.closing(sqlite3.connect(recording)) as database:
        [sites] = database.execute("SELECT count(*) FROM site").fetchone()
    return {"stacks": len(counts), "sites": sites, "allocations": sum(counts)}


def _jobs(name: str, program: Program, with_slow_peers: bool) -> Iterator[Job]:
    slow = Cadence.ONCE if with_slow_peers else Cadence.ON_REQUEST
    cadences = {
        UNTRACKED: Cadence.EVERY_ROUND,
        "floor": Cadence.ON_REQUEST,
        "summary": Cadence.EVERY_ROUND,
        "sampled": Cadence.EVERY_ROUND,
        "detail": Cadence.EVERY_ROUND,
        "heaptrack": Cadence.EVERY_ROUND,
        "tcmalloc": Cadence.ON_REQUEST,
        "gperftools": slow,
        "jemalloc": Cadence.ON_REQUEST,
        "jemalloc-exact": slow,
        "jemalloc-sampled": Cadence.EVERY_THIRD,
        "sampled-on-jemalloc": Cadence.ON_REQUEST,
        "detail-on-jemalloc": Cadence.ON_REQUEST,
    }
    yield from jobs_for(name, cadences, program.tracked)
    if not program.linked:
        cadences = dict.fromkeys((UNTRACKED, "detail", "heaptrack"), Cadence.ONCE)
        yield from jobs_for(name + END_TO_END, cadences, program.end_to_end)


def _script(settings: Settings, script: Path) -> Program:
    def command_with(prefix: Words) -> Words:
        # Given echo as its prefix, a script prints the command that it would run.
        process.require(process.run([script, "echo"]).decode().split()[0])
        return [script, *prefix]

    return Program(settings, command_with)


def _command(settings: Settings, command: Words) -> Program:
    # Its output may hold the time or a process id.
    return Program(settings, lambda prefix: [*prefix, *command], compare_output=False)


def _scripts(settings: Settings, folder: str) -> Iterator[Job]:
    if settings.smoke:
        one_liner = _command(settings, ["perl", "-e", "@a = (1) x 1000"])
        yield from _jobs("one-liner", one_liner, with_slow_peers=True)
        return
    for script in sorted((SOURCE / folder).glob("*.sh")):
        yield from _jobs(script.stem, _script(settings, script), script.stem in _QUICK_FOR_ALL)


def workloads(settings: Settings) -> Iterator[Job]:
    return _scripts(settings, "workloads")


def held_out(settings: Settings) -> Iterator[Job]:
    return _scripts(settings, "held-out")


def hard_cases(settings: Settings) -> Iterator[Job]:
    yield from _scripts(settings, "hard-cases")
    command = [settings.built("instruments/linked-sqlite"), SOURCE / "workloads/records.sql"]
    linked = Program(settings, lambda prefix: [*prefix, *command], linked=True)
    yield from _jobs("linked", linked, with_slow_peers=False)


def users_command(settings: Settings) -> Iterator[Job]:
    if settings.command:
        name = Path(settings.command[0]).name
        yield from _jobs(name, _command(settings, settings.command), with_slow_peers=False)
