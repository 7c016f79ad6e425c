"""Real programs with an allocator linked in: CPython over each of three, and Valkey as it comes."""

import concurrent.futures
import contextlib
import functools
import json
import os
import shutil
import socket
import threading
from pathlib import Path

from commands import Skipped, output, server

HERE = Path(__file__).resolve().parent
PYTHON = "/usr/bin/python3"
VARIABLES = {**os.environ, "PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "0", "PYTHONHOME": "/usr",
             "PYTHONDONTWRITEBYTECODE": "1"}
ROUNDS = int(os.environ.get("NMT_ATTACH_ROUNDS", "200"))
SHARED = {"jemalloc": "-ljemalloc", "tcmalloc": "-ltcmalloc_minimal", "mimalloc": "-lmimalloc"}


def compile_mimalloc(folder):
    """Debian has no archive of it, so this takes the source package, with lists of its own."""
    origin = output("apt-get", "indextargets", "--format",
                    "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)", "Created-By: Packages")
    lines = {line for line in origin.splitlines() if line.endswith((" main", " universe"))
             and ("debian.org" in line or "ubuntu.com" in line)}
    (folder / "sources.list").write_text("\n".join(lines) + "\n")
    (folder / "lists/partial").mkdir(parents=True)
    apt = ["apt-get", f"-oDir::Etc::SourceList={folder}/sources.list", f"-oDir::Cache={folder}",
           "-oDir::Etc::SourceParts=/dev/null", f"-oDir::State::Lists={folder}/lists"]
    output(*apt, "update")
    output(*apt, "source", "mimalloc", cwd=folder)
    source, = folder.glob("mimalloc-*/")
    output("cc", "-O2", "-g", "-DNDEBUG", "-DMI_MALLOC_OVERRIDE", "-fno-builtin-malloc", "-c",
           f"-I{source}/include", source / "src/static.c", "-o", folder / "mimalloc.o")
    return folder / "mimalloc.o"


def link_python(folder, name, *allocator):
    library, libraries = output(PYTHON, "-c", """if True:
        from sysconfig import get_config_var as get
        print(get("LIBPL") + "/" + get("LIBRARY"), get("LIBS") + " " + get("MODLIBS"), sep="\\n")
        """).splitlines()
    main = folder / "main.c"
    main.write_text("int Py_BytesMain(int, char **);\n"
                    "int main(int count, char **words) { return Py_BytesMain(count, words); }\n")
    needed = [word for word in libraries.split() if word.startswith("-l")]
    output("cc", "-no-pie", "-fno-lto", "-rdynamic", "-pthread", main, library,
           "-Wl,--no-as-needed", *allocator, *needed, "-lstdc++", "-lm", "-o", folder / name)
    return folder / name


def pythons(allocator, folder):
    """One with the allocator linked in, and one on its shared library."""
    folder.mkdir()
    archives = {"jemalloc": "-l:libjemalloc_pic.a", "tcmalloc": "-l:libtcmalloc_minimal.a"}
    return (link_python(folder, "inside", archives.get(allocator) or compile_mimalloc(folder)),
            link_python(folder, "shared", SHARED[allocator]))


def report(nmt, target):
    return json.loads(output(nmt, "report", target, "--format", "json"))


def compare_counts(nmt, programs, run):
    counts, results = [], []
    for program in programs:
        recording = program.with_suffix(".nmt")
        results.append(run([nmt, "run", "-o", recording, "--", program]))
        counted = report(nmt, recording)
        assert counted["losses"]["unseen_frees"] == 0, counted["losses"]
        counts.append(counted["totals"]["total_blocks"])
    print(f"{counts[0]} blocks, {counts[1]} on the shared library: ", end="")
    assert results[0] == results[1] and abs(counts[0] - counts[1]) <= counts[1] / 1000


def check_python(allocator, nmt, scratch):
    script = HERE.parent.parent / "bench/workloads/records.py"
    compare_counts(nmt, pythons(allocator, scratch / f"embedded-{allocator}"),
                   lambda command: output(*command, "-S", script, env=VARIABLES))


def fetch(path, number):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(path))
        connection.sendall(f"GET /{number} HTTP/1.0\r\n\r\n".encode())
        with connection.makefile() as answer:
            assert json.loads(answer.readlines()[-1]) == [str(n) for n in range(number)]


@contextlib.contextmanager
def web_server(command, folder):
    path = folder / "socket"
    path.unlink(missing_ok=True)
    with server([*command, "-S", HERE / "web_server.py", path], path.exists, env=VARIABLES) as pid:
        yield pid, functools.partial(fetch, path)


def attach_under_load(nmt, pid, request):
    """request(number) must succeed all the while, and each attachment must count."""
    ends = threading.Event()

    def load():
        number = 0
        while not ends.is_set():
            request((number := number + 1) % 500)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        clients = [pool.submit(load) for _ in range(2)]
        try:
            for _ in range(ROUNDS):
                output(nmt, "attach", pid, "--timeout", "60s")
                request(100)
                output(nmt, "detach", pid, "--timeout", "60s")
                counted = report(nmt, pid)
                assert counted["process"]["allocator"] == counted["process"]["executable"]
                assert counted["totals"]["total_blocks"] >= 100, counted["totals"]
                assert counted["losses"]["unseen_frees"] == 0, counted["losses"]
        finally:
            ends.set()
        for client in clients:
            client.result()
    print(f"{ROUNDS} attachments: ", end="")


def check_server(allocator, nmt, scratch):
    folder = scratch / f"embedded-server-{allocator}"
    programs = pythons(allocator, folder)

    def serve(command):
        with web_server(command, folder) as (_, get):
            with concurrent.futures.ThreadPoolExecutor(4) as pool:
                list(pool.map(get, [number % 500 for number in range(2000)]))

    compare_counts(nmt, programs, serve)
    with web_server([programs[0]], folder) as (pid, get):
        attach_under_load(nmt, pid, get)


def check_valkey(nmt, scratch):
    if shutil.which("valkey-server") is None or "jemalloc" in output(
            "ldd", shutil.which("valkey-server")):
        raise Skipped("there is no valkey-server in PATH that has its jemalloc linked in")
    path = scratch / "valkey.socket"
    ask = functools.partial(output, "valkey-cli", "-s", path)

    def request(number):
        script = "for i = 1, ARGV[1] do redis.call('sadd', KEYS[1], 'm' .. i) end " \
                 "return {redis.call('scard', KEYS[1]), redis.call('unlink', KEYS[1])}"
        assert ask("eval", script, 1, "set", number + 200).split() == [str(number + 200), "1"]

    with server(["valkey-server", "--port", "0", "--unixsocket", path, "--save", "",
                 "--io-threads", "2"], lambda: "PONG" in ask("ping", check=False)) as pid:
        attach_under_load(nmt, pid, request)


CHECKS = {
    **{f"embedded-{name}": functools.partial(check_python, name) for name in SHARED},
    **{f"embedded-server-{name}": functools.partial(check_server, name) for name in SHARED},
    "embedded-valkey": check_valkey,
}
