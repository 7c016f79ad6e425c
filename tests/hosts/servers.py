"""Hosts that serve, on Unix sockets and pipes only.

Each takes a command prefix and an empty folder, and returns what must not change. Those that are
looked at while they run also take inspect(pid, function), which checks a process's stacks."""

import contextlib
import functools
import glob
import os
import pwd
import select
import shlex
import shutil
import signal
from pathlib import Path

from commands import TIME_LIMIT_S, dialogue, ordinary_user, output, server, wait_until
from isolation import private_tmpfs

HERE = Path(__file__).resolve().parent
MIB = 1 << 20


def system_program(name):
    """An ordinary user's PATH may lack sbin."""
    return shutil.which(name) or f"/usr/sbin/{name}"


def redis(prefix, folder):
    socket = folder / "socket"
    ask = functools.partial(output, "redis-cli", "-s", socket)
    command = [*prefix, "redis-server", "--port", "0", "--unixsocket", socket, "--dir", folder,
               "--save", "", "--enable-debug-command", "local"]
    with server(command, lambda: "PONG" in ask("ping", check=False)):
        ask("debug", "populate", 200000)
        ask("eval", "for i = 1, 50000 do redis.call('zadd', 'z', i, 'm' .. i) end", 0)
        ask("bgsave")
        output("redis-benchmark", "-s", socket, "-n", 20000, "-t", "incr,lpush,sadd,hset", "-q")
        wait_until(lambda: "rdb_bgsave_in_progress:0" in ask("info", "persistence"))
        assert "rdb_last_bgsave_status:ok" in ask("info", "persistence")
        return ask("debug", "reload"), ask("dbsize"), ask("debug", "digest-value", "z", "key:7")


@contextlib.contextmanager
def postgresql_server(prefix, folder):
    """Yields the folder of PostgreSQL's tools, and the options to run them with."""
    tools = Path(max(glob.glob("/usr/lib/postgresql/*/bin")))
    options = ordinary_user(folder, PGHOST=str(folder), LC_ALL="C", PGDATABASE="postgres",
                            PGDATA=str(folder / "data"))
    output(tools / "initdb", "--no-sync", **options)
    command = [*prefix, tools / "postgres", "-k", folder, "-h", "", "-c", "fsync=off"]
    with server(command, lambda: "accepting" in output(tools / "pg_isready", check=False,
                                                       **options), **options):
        output(tools / "pgbench", "--initialize", **options)
        yield tools, options


def postgresql(prefix, folder):
    with postgresql_server(prefix, folder) as (tools, options):
        output(tools / "pgbench", "--client=4", "--transactions=500", **options)
        return output(tools / "psql", "-XAtc", """
            select count(*), sum(delta) = (select sum(abalance) from pgbench_accounts),
                   (select md5(string_agg(aid::text, '' order by -aid)) from pgbench_accounts)
            from pgbench_history""", **options)


def postgresql_jit(prefix, folder, inspect):
    """80 backends, each with LLVM loaded, in as much /dev/shm as Docker gives."""
    with (private_tmpfs("/dev/shm", 64 * MIB),
          postgresql_server(prefix, folder) as (tools, options), contextlib.ExitStack() as stack):
        psql = [tools / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1"]
        backends, sums = [], []
        for number in range(80):
            ask = stack.enter_context(dialogue(*psql, **options))
            pid, has_jit = ask("select pg_backend_pid(), pg_jit_available();").split("|")
            assert has_jit == "t", "this PostgreSQL has no JIT"
            backends.append(pid)
            sums.append(ask(f"set jit_above_cost = 0; select sum(aid % {number + 2}) "
                            "from pgbench_accounts where aid < 5000;"))
        # A parallel hash join keeps its table in /dev/shm.
        joined = ask("""set parallel_setup_cost = 0; set parallel_tuple_cost = 0;
            set min_parallel_table_scan_size = 0; set enable_mergejoin = off;
            select count(*) from pgbench_accounts a join pgbench_accounts b
            on a.aid + 1 = b.aid + 2;""")
        taken = sum(path.stat().st_blocks * 512 for path in Path("/dev/shm").glob("nmt*/**/*"))
        assert taken <= 16 * MIB, f"ledgers take {taken / MIB:.1f} MiB of 64"
        for pid in backends:
            inspect(pid, "PostgresMain")
        return sums, joined


def nginx(prefix, folder, inspect):
    """The master is the child of a fork, and may allocate nothing after it."""
    configuration = (HERE / "nginx.conf").read_text().replace("@FOLDER@", str(folder))
    (folder / "nginx.conf").write_text(configuration)
    (folder / "page").write_text("".join(f"line {number}\n" for number in range(20000)))
    pid_file = folder / "pid"
    output(*prefix, system_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "errors")
    wait_until(lambda: pid_file.exists() and pid_file.read_text().endswith("\n"))
    pid = int(pid_file.read_text())
    master = os.pidfd_open(pid)
    try:
        pages = {output("curl", "-q", "-sSf", "--compressed", "--noproxy", "*", "--unix-socket",
                        folder / "socket", "http://localhost/page") for _ in range(50)}
        assert pages == {(folder / "page").read_text()}, "the page came back changed"
        workers = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        for process in pid, *workers:
            inspect(process, "ngx_init_cycle")
    finally:
        signal.pidfd_send_signal(master, signal.SIGQUIT)
        select.select([master], [], [], TIME_LIMIT_S)
        os.close(master)
    return len(workers), (folder / "errors").read_text()


def sshd(prefix, folder, inspect):
    """Before the login, sshd works under a seccomp filter that kills."""
    for key in "host", "user":
        output("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
    (folder / "known_hosts").write_text("piped " + (folder / "host.pub").read_text())
    (folder / "sshd_config").write_text(f"""
        HostKey {folder}/host
        AuthorizedKeysFile {folder}/user.pub
        AuthenticationMethods publickey
        PermitUserRC no
        StrictModes no
        """)
    proxy = [*prefix, system_program("sshd"), "-i", "-e", "-f", folder / "sshd_config"]
    settings = [f"ProxyCommand={shlex.join(map(str, proxy))}", "BatchMode=yes",
                f"IdentityFile={folder}/user", "IdentitiesOnly=yes", "IdentityAgent=none",
                f"UserKnownHostsFile={folder}/known_hosts", "GlobalKnownHostsFile=/dev/null"]
    with contextlib.ExitStack() as stack:
        if os.geteuid() == 0:  # sshd then needs an empty folder, which only its service makes
            stack.enter_context(private_tmpfs("/run", MIB, 0o755))
            os.mkdir("/run/sshd", 0o755)
        ask = stack.enter_context(dialogue(
            "ssh", "-F", "/dev/null", *(f"-o{setting}" for setting in settings),
            "-l", pwd.getpwuid(os.geteuid()).pw_name, "piped", "exec sh"))
        inspect(ask("echo $PPID"), "__libc_start_main")
        return ask("seq 100000 | sha256sum")
