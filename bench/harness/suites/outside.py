"""The nmt command on a live process: reports, scrapes, what polling costs Redis, and attaching."""
import contextlib
import http.client
import os
import re
import socket
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

from .. import process
from ..jobs import Cadence, Job, Sample, Settings
from ..process import Failure
from . import redis

_REPORTS: dict[str, list[str]] = {"summary": ["--summary"], "default": [], "detail": ["--detail"]}
_POLL_SECONDS = 0.1
_COUNTED = re.compile(rb'^nmt_processes{state="(?:exported|omitted)"} (\d+)', re.MULTILINE)
# A thousand workers that each had every stack would need over 20 GiB.
_TREES = ((100, "spread"), (1000, "spread"), (100, "inherited"), (100, "same"))


def jobs(settings: Settings) -> Iterator[Job]:
    yield Job("report", "detail", Cadence.EVERY_THIRD, partial(_reports, settings))
    yield Job("tree", "detail", Cadence.EVERY_THIRD, partial(_trees, settings))
    yield Job("scrape", "detail", Cadence.EVERY_THIRD, partial(_scrapes, settings))
    yield Job("polling", "detail", Cadence.EVERY_THIRD, partial(_polling, settings))
    yield Job("attach/redis", "detail", Cadence.EVERY_THIRD, partial(_attach, settings))


def _report(settings: Settings, pid: int, name: str, *options: str) -> None:
    """The text is made and dropped: in detail, that of a million stacks is 2.5 GB."""
    process.run([settings.nmt, "report", str(pid), "-o", os.devnull, *_REPORTS[name], *options])


def _timed(case: str, work: Callable[[], object]) -> Sample:
    start = time.monotonic()
    work()
    return Sample("wall_ms", (time.monotonic() - start) * 1000, case=case)


@contextlib.contextmanager
def holding(settings: Settings, tracker: str, *arguments: object) -> Iterator[int]:
    """The PID of hold-stacks, once it has them all."""
    holder = [str(settings.built("instruments/hold-stacks")), *map(str, arguments)]
    with (
        process.tracking(settings, tracker) as variables,
        process.started(["env", *process.assignments(variables), *holder]) as running,
    ):
        if running.stdout is None or not running.stdout.readline():
            raise Failure("the program did not start")
        yield running.pid
    process.run([settings.nmt, "clean", str(running.pid)])


def _reports(settings: Settings, tracker: str) -> list[Sample]:
    samples = []
    for stacks in (1000,) if settings.smoke else (100_000, 1_000_000):
        with holding(settings, tracker, stacks) as pid:
            samples += [_timed(f"report/{name}/{stacks}", partial(_report, settings, pid, name))
                        for name in _REPORTS]
    return samples


def _trees(settings: Settings, tracker: str) -> list[Sample]:
    samples = []
    for workers, shape in ((3, "spread"),) if settings.smoke else _TREES:
        with holding(settings, tracker, 1000 if settings.smoke else 100_000, workers, shape) as pid:
            samples.append(_timed(f"tree/{shape}/{workers}",
                                  partial(_report, settings, pid, "default", "--tree")))
    return samples


@contextlib.contextmanager
def _busy_redis(variables: dict[str, str]) -> Iterator[tuple[int, str]]:
    """Its PID and port, while redis-benchmark keeps it as busy as it can."""
    with redis.serving(["env", *process.assignments(variables)]) as (server, port):
        with process.started([*redis.load(port, 10**9, ("set",)), "--csv"]):
            time.sleep(0.3)
            yield server.pid, port


def _commands_served(port: str) -> int:
    with socket.create_connection((redis.HOST, int(port))) as connection:
        connection.sendall(b"INFO stats\r\n")
        with connection.makefile("rb") as reply:
            return next(int(line.split(b":")[1]) for line in reply if b"total_commands" in line)


def _rate_while(port: str, poll: Callable[[], object]) -> float:
    """Commands per second over three polling periods."""
    served, start = _commands_served(port), time.monotonic()
    for period in range(1, 4):
        poll()
        time.sleep(max(0.0, start + period * _POLL_SECONDS - time.monotonic()))
    return (_commands_served(port) - served) / (time.monotonic() - start)


@contextlib.contextmanager
def _server(settings: Settings) -> Iterator[int]:
    """The port of an nmt serve."""
    port = redis.free_port()
    with (
        process.scratch() as kept,
        process.started([settings.nmt, "serve", "-l", str(port), "--keep-dir", kept]) as server,
    ):
        if server.stderr is None or str(port).encode() not in server.stderr.readline():
            raise Failure("nmt serve did not start")
        yield port


@contextlib.contextmanager
def _client(port: int, path: str, expected: bytes) -> Iterator[Callable[[], bytes]]:
    connection = http.client.HTTPConnection(redis.HOST, port)

    def get() -> bytes:
        connection.request("GET", path)
        body = connection.getresponse().read()
        if expected not in body:
            raise Failure(f"{path} of nmt serve lacks {expected.decode()}: {body[:100]!r}")
        return body

    with contextlib.closing(connection):
        yield get


def _scrapes_during_reports(port: int, pid: int, workers: int, least: int) -> list[float]:
    """The times of scrapes, in ms, while reports on the tree are made back to back."""
    with (
        _client(port, "/metrics", b"nmt_processes") as scrape,
        _client(port, f"/report?pid={pid}&tree=1", b"<html") as report,
        ThreadPoolExecutor(1) as pool,
    ):
        deadline = time.monotonic() + process.TIME_LIMIT_SECONDS
        while sum(map(int, _COUNTED.findall(scrape()))) <= workers:
            if time.monotonic() > deadline:
                raise Failure("nmt serve does not show all workers")
            time.sleep(_POLL_SECONDS)
        times: list[float] = []
        while len(times) < least:
            made = pool.submit(report)
            while not made.done():
                times.append(_timed("", scrape).value)
                wait([made], timeout=_POLL_SECONDS / 2)
            made.result()
        return times


def _scrapes(settings: Settings, tracker: str) -> list[Sample]:
    samples = []
    for workers, shape in ((3, "spread"),) if settings.smoke else _TREES:
        with (
            holding(settings, tracker, 1000 if settings.smoke else 100_000, workers, shape) as pid,
            _server(settings) as port,
        ):
            times = _scrapes_during_reports(port, pid, workers, 1 if settings.smoke else 100)
        samples += [Sample("wall_ms", ms, case=f"scrape/{name}/{shape}/{workers}")
                    for name, ms in (("median", statistics.median(times)), ("slowest", max(times)))]
    return samples


def _polling(settings: Settings, tracker: str) -> list[Sample]:
    """Each polled window is set against the idle one before it."""
    with (
        process.tracking(settings, tracker) as variables,
        _busy_redis(variables) as (pid, port),
        _server(settings) as server_port,
        _client(server_port, "/metrics", b"redis") as scrape,
    ):
        polls: dict[str, Callable[[], object]] = {
            "control": partial(process.run, ["true"]),
            "serve": scrape,
            "summary": partial(_report, settings, pid, "summary"),
            "default": partial(_report, settings, pid, "default"),
        }
        lost: dict[str, list[float]] = {name: [] for name in polls}
        for _ in range(1 if settings.smoke else 10):
            for name, poll in polls.items():
                idle = _rate_while(port, lambda: None)
                lost[name].append(100 * (1 - _rate_while(port, poll) / idle))
    return [
        Sample("percent_lost", statistics.median(shares), case=f"polling/{name}")
        for name, shares in lost.items()
    ]


def _attach(settings: Settings, _tracker: str) -> list[Sample]:
    with _busy_redis({}) as (pid, _port):
        attach = ["sh", "-c", '"$0" attach "$1" 2>&1', str(settings.nmt), str(pid)]
        pause = re.search(rb"([\d.]+) ms", process.run(attach))
        process.run([settings.nmt, "detach", str(pid)])
    if pause is None:
        raise Failure("nmt attach did not say how long it paused the process")
    return [Sample("wall_ms", float(pause[1]))]
