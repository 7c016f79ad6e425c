"""Pre-fork servers as one: rss --tree against the kernel, and a leak in all of their workers."""

import contextlib
import json
import socket
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from commands import dialogue, output, server, wait_until
from servers import HERE, postgresql_server, system_program

WORKERS = 4

LEAKING_APP = """
import time
kept, table = [], [str(number) for number in range(300000)]
def app(request, start_response):
    kept.append(bytearray(50000))
    time.sleep(0.01)
    start_response("200 OK", [])
    return [b"done"]
"""


def family_of(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [int(pid), *(each for child in children for each in family_of(child))]


def kernels_pss(pid):
    return 1024 * sum(int(line.split()[1]) for each in family_of(pid)
                      for line in Path(f"/proc/{each}/smaps_rollup").read_text().splitlines()
                      if line.startswith("Pss:"))


def check_tree(nmt, pid, leak, function):
    def ask(command):
        return json.loads(output(nmt, command, "--tree", pid, "--format", "json"))

    output(nmt, "baseline", "--tree", pid)
    leak()
    lines = output(nmt, "diff", "--tree", pid, "--format", "folded").splitlines()
    largest = max(lines, key=lambda line: int(line.split()[-1]))
    assert function in largest, f"the largest growth is {largest}"
    grown = [row for row in ask("diff")["processes"] if row["live_bytes"] > 20000]
    assert len(grown) >= WORKERS, f"only {grown} grew"
    ours, kernels = ask("rss")["resident_bytes"], kernels_pss(pid)
    print(f"{100 * (ours / kernels - 1):+.2f}% of the kernel's PSS: ", end="")
    assert abs(ours - kernels) <= kernels / 50, f"{ours} against {kernels}"
    return ask("report")


def postgresql(nmt, prefix, folder):
    """Statements are prepared, and never deallocated."""
    with postgresql_server(prefix, folder) as (tools, options), contextlib.ExitStack() as stack:
        psql = [tools / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1"]
        sessions = [stack.enter_context(dialogue(*psql, **options)) for _ in range(WORKERS)]
        backends = [int(ask("select pg_backend_pid() from pgbench_accounts order by -aid limit 1;"))
                    for ask in sessions]

        def leak():
            for ask in sessions:
                ask("".join(f"prepare p{number} as select {number};" for number in range(500))
                    + "select 1;")

        pid = int((folder / "data/postmaster.pid").read_text().split()[0])
        report = check_tree(nmt, pid, leak, "PrepareQuery")
        alone = json.loads(output(nmt, "report", pid, "--summary", "--format", "json"))
        mapped = [each["totals"]["committed_bytes"] for each in (report, alone)]
        assert mapped[0] < 1.1 * mapped[1], f"the tree and the postmaster have mapped {mapped}"
        titles = {row["pid"]: row["title"] for row in report["processes"]}
        assert all("[local] idle" in titles[each] for each in backends), titles
        assert any("checkpointer" in title for title in titles.values()), titles


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def answers(port):
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


def fetch_all(port, paths):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with ThreadPoolExecutor(2 * WORKERS) as pool:
        list(pool.map(lambda path: opener.open(f"http://127.0.0.1:{port}/{path}").read(), paths))


def nginx(nmt, prefix, folder):
    """A cache of open files whose limit is out of reach."""
    port, names = free_port(), [f"{number:0200}" for number in range(1000)]
    for name in names:
        (folder / name).write_text("text")
    (folder / "nginx.conf").write_text(
        (HERE / "nginx.conf").read_text()
        .replace("daemon on", "daemon off")
        .replace("worker_processes 2", f"worker_processes {WORKERS}")
        .replace("listen unix:@FOLDER@/socket",
                 f"open_file_cache max=1000000 inactive=1h; listen 127.0.0.1:{port} reuseport")
        .replace("@FOLDER@", str(folder)))
    command = [*prefix, system_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "errors"]
    with server(command, partial(answers, port)) as pid:
        wait_until(lambda: len(family_of(pid)) > WORKERS)
        check_tree(nmt, pid, partial(fetch_all, port, names), "ngx_open_cached_file")


def gunicorn(nmt, prefix, folder):
    port = free_port()
    (folder / "leaking.py").write_text(LEAKING_APP)
    command = [*prefix, "/usr/bin/gunicorn", "--preload", "--workers", WORKERS, "--bind",
               f"127.0.0.1:{port}", "leaking:app"]
    with server(command, partial(answers, port), cwd=folder) as pid:
        wait_until(lambda: len(family_of(pid)) > WORKERS)
        fetch_all(port, range(40))
        check_tree(nmt, pid, partial(fetch_all, port, range(200)), "PyByteArray_Resize")


def check(host, nmt, scratch):
    folder = scratch / f"tree-{host.__name__}"
    folder.mkdir()
    host(nmt, ["env", f"LD_PRELOAD={nmt.parent.parent}/lib/libnmt-preload.so"], folder)


CHECKS = {f"tree-{host.__name__}": partial(check, host) for host in (postgresql, nginx, gunicorn)}
