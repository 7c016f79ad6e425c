"""Redis under redis-benchmark, on loopback. Redis brings its own allocator, jemalloc."""
import contextlib
import socket
import subprocess
import time
from collections.abc import Iterator
from functools import partial

from .. import process
from ..jobs import Cadence, Job, Sample, Settings, jobs_for, samples_of
from ..process import Failure
from ..trackers import UNTRACKED

HOST = "127.0.0.1"
_TESTS = ("set", "get", "lpush", "lpop", "hset", "zadd")


def jobs(settings: Settings) -> Iterator[Job]:
    cadences = dict.fromkeys((UNTRACKED, "summary", "sampled", "detail"), Cadence.EVERY_THIRD)
    return jobs_for("redis", cadences | {"heaptrack": Cadence.ONCE}, partial(_measure, settings))


@contextlib.contextmanager
def serving(prefix: process.Words) -> Iterator[tuple[subprocess.Popen[bytes], str]]:
    """A server that is ready, and its port. It is shut down at the end."""
    port = str(free_port())
    server = [process.require("redis-server"), "--bind", HOST, "--port", port, "--save", ""]
    with (
        process.scratch() as folder,
        process.started([*prefix, *server, "--dir", folder]) as running,
    ):
        _await_ready(running)
        yield running, port
        process.run(["redis-cli", "-h", HOST, "-p", port, "shutdown", "nosave"])
        process.finish(running)


def load(port: str, requests: int, tests: tuple[str, ...]) -> list[str]:
    shape = ["-t", ",".join(tests), "-n", str(requests), "-r", "100000", "-P", "16"]
    return ["redis-benchmark", "-h", HOST, "-p", port, *shape]


def _measure(settings: Settings, tracker: str) -> list[Sample]:
    requests = 1000 if settings.smoke else 100_000
    with process.scratch() as folder, process.tracking(settings, tracker) as variables:
        launcher = process.Launcher(settings, folder)
        with serving([*launcher.prefix, *process.assignments(variables)]) as (_, port):
            start = time.monotonic()
            process.run([*load(port, requests, _TESTS), "-q"])
            per_second = requests * len(_TESTS) / (time.monotonic() - start)
        return samples_of({**launcher.cost(), "per_second": per_second})


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def _await_ready(server: subprocess.Popen[bytes]) -> None:
    """Goes by the server's own log, so that the load never reaches another's port."""
    if not any(b"Ready to accept connections" in line for line in server.stdout or ()):
        raise Failure("the server did not start")
