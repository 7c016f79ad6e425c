"""Redis under redis-benchmark, on loopback. Redis brings its own allocator, jemalloc."""
import socket
import subprocess
import time
from collections.abc import Iterator
from functools import partial

from .. import process
from ..jobs import Cadence, Job, Sample, Settings, jobs_for, samples_of
from ..process import Failure
from ..trackers import UNTRACKED

_HOST = "127.0.0.1"
_TESTS = ("set", "get", "lpush", "lpop", "hset", "zadd")


def jobs(settings: Settings) -> Iterator[Job]:
    cadences = dict.fromkeys((UNTRACKED, "summary", "detail"), Cadence.EVERY_THIRD)
    return jobs_for("redis", cadences | {"heaptrack": Cadence.ONCE}, partial(_measure, settings))


def _measure(settings: Settings, tracker: str) -> list[Sample]:
    port = str(_free_port())
    server = [process.require("redis-server"), "--bind", _HOST, "--port", port, "--save", ""]
    requests = 1000 if settings.smoke else 100_000
    load = ["-t", ",".join(_TESTS), "-n", str(requests), "-r", "100000", "-P", "16", "-q"]
    with process.scratch() as folder, process.tracking(settings, tracker) as variables:
        launcher = process.Launcher(settings, folder)
        command = [*launcher.prefix, *process.assignments(variables), *server, "--dir", folder]
        with process.started(command) as running:
            _await_ready(running)
            start = time.monotonic()
            process.run(["redis-benchmark", "-h", _HOST, "-p", port, *load])
            per_second = requests * len(_TESTS) / (time.monotonic() - start)
            process.run(["redis-cli", "-h", _HOST, "-p", port, "shutdown", "nosave"])
            process.finish(running)
        return samples_of({**launcher.cost(), "per_second": per_second})


def _free_port() -> int:
    with socket.create_server((_HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def _await_ready(server: subprocess.Popen[bytes]) -> None:
    """Goes by the server's own log, so that the load never reaches another's port."""
    if not any(b"Ready to accept connections" in line for line in server.stdout or ()):
        raise Failure("the server did not start")
