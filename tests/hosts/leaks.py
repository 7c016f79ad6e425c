"""Scans for leaks in real programs: servers under load must have none, and a program that leaks
must get Valgrind's figure."""

import contextlib
import json
import re
import subprocess
from functools import partial
from pathlib import Path

from commands import output, server, wait_until
from programs import WORKLOADS
from servers import postgresql_server

HERE = Path(__file__).resolve().parent
SCANS = 20


def scan(nmt, target):
    """The report, and the innermost functions of each leak."""
    done = subprocess.run([nmt, "leaks", str(target), "-f", "json"], capture_output=True, text=True)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    return report, [[report["frames"][frame]["function"] for frame in leak["stack"][:8]]
                    for leak in report.get("leaks", [])]


@contextlib.contextmanager
def load(*command, **options):
    """It must still run, unharmed, at the end of the block."""
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process.pid
            assert process.poll() is None, f"the load ended: {process.stderr.read()}"
        finally:
            process.kill()


def check_sound(nmt, pids, known=()):
    """Each known function starts a real leak, which Valgrind reports too. It must not grow."""
    totals = {pid: [] for pid in pids}
    for _ in range(max(SCANS // len(pids), 3)):
        for pid in pids:
            report, leaks = scan(nmt, pid)
            others = [stack for stack in leaks if not set(known) & set(stack)]
            assert others == [], f"{pid} is said to have lost {others}"
            totals[pid].append(report["totals"]["total_blocks"])
    assert any(seen[-1] > seen[0] for seen in totals.values()), "nothing was allocated meanwhile"


def redis(nmt, prefix, folder):
    socket = folder / "socket"
    ask = partial(output, "redis-cli", "-s", socket)
    command = [*prefix, "redis-server", "--port", "0", "--unixsocket", socket, "--dir", folder,
               "--save", "", "--enable-debug-command", "local", "--lazyfree-lazy-user-del", "yes"]
    with server(command, lambda: "PONG" in ask("ping", check=False)) as pid:
        ask("debug", "populate", 200000)
        ask("eval", "for i = 1, 50000 do redis.call('zadd', 'z', i, 'm' .. i) end", 0)
        ask("eval", "for i = 1, 5000 do redis.call('xadd', 's', '*', 'k', i) end", 0)
        # Later it would lie where the load has left stale pointers to.
        ask("-r", 100, "debug", "leak", "x" * 1000)
        with load("redis-benchmark", "-s", socket, "-n", 5000, "-r", 100000, "-l", "-q"):
            check_sound(nmt, [pid], known=["debugCommand"])
            report, leaks = scan(nmt, pid)
        assert 90 <= report["totals"]["lost_blocks"] <= 100, report["totals"]
        assert all("debugCommand" in stack for stack in leaks), leaks


def postgresql(nmt, prefix, folder):
    with postgresql_server(prefix, folder) as (tools, options):
        master = int((folder / "data/postmaster.pid").read_text().split()[0])
        with load(tools / "pgbench", "--client=4", "--time=900", **options):
            ask = partial(output, tools / "psql", "-XAtc", **options)
            query = "select pid from pg_stat_activity where application_name = 'pgbench'"
            wait_until(lambda: len(ask(query).split()) == 4)
            workers = ask("select pid from pg_stat_activity where pid <> pg_backend_pid() and "
                          "backend_type <> 'autovacuum worker'").split()
            check_sound(nmt, [master, *workers])


def cpython(nmt, prefix, folder):
    for allocator in "pymalloc", "malloc":
        with load(*prefix, f"PYTHONMALLOC={allocator}", "/usr/bin/python3", HERE / "busy.py",
                  folder / "ready") as pid:
            wait_until((folder / "ready").exists)
            (folder / "ready").unlink()
            check_sound(nmt, [pid])


def check_server(host, nmt, scratch):
    folder = scratch / f"leaks-{host.__name__}"
    folder.mkdir()
    host(nmt, ["env", f"LD_PRELOAD={nmt.parent.parent}/lib/libnmt-preload.so"], folder)


def check_beside_valgrind(command, nmt, scratch):
    """What Valgrind calls possibly lost has an interior pointer, which nmt counts."""
    log, recording = scratch / "log", scratch / "leaks.nmt"
    options = {"cwd": scratch}
    output("valgrind", "--undef-value-errors=no", "--keep-stacktraces=none", "--leak-check=summary",
           "--run-libc-freeres=no", "--run-cxx-freeres=no", f"--log-file={log}", *command,
           **options)
    found = re.findall(r"(?:definitely|indirectly) lost: (\d+) bytes in (\d+)",
                       log.read_text().replace(",", ""))
    theirs = [sum(int(line[column]) for line in found) for column in (0, 1)]
    output(nmt, "run", "--leaks", "-o", recording, "--", *command, **options)
    totals = scan(nmt, recording)[0]["totals"]
    ours = [totals["lost_bytes"], totals["lost_blocks"]]
    print("{} bytes in {} blocks, valgrind {} in {}: ".format(*ours, *theirs), end="")
    assert ours[0] <= theirs[0] and theirs[1] - max(3, theirs[1] // 50) <= ours[1] <= theirs[1]


PROGRAMS = {
    "perl": ["perl", "-e", "my %h; $h{$_} = [$_] for 1 .. 10000"],
    "sqlite": ["sqlite3", ":memory:", "select count(*) from generate_series(1, 10000)"],
    "jq": ["jq", "-n", "[range(1000) | {a: tostring}] | length"],
    "python": ["/usr/bin/python3", "-c", "import json, decimal, ssl, sqlite3, ctypes"],
    "sort": ["sort", WORKLOADS / "records.py"],
    "as": ["as", "/dev/null", "-o", "empty.o"],
    "ld": ["ld", "-shared", "-lc", "-o", "empty.so"],
    "make": ["make", "-n", "-f", "/dev/null", "--eval=all:;true"],
}

CHECKS = {
    **{f"leaks-{host.__name__}": partial(check_server, host)
       for host in (redis, postgresql, cpython)},
    **{f"lost-{name}": partial(check_beside_valgrind, command)
       for name, command in PROGRAMS.items()},
}
