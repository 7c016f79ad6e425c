"""Hosts that run to their end.

Each takes a command prefix and an empty folder, and returns what must not change."""

import hashlib
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

from commands import ordinary_user, output

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent.parent
WORKLOADS = PROJECT / "bench/workloads"


def over_allocator(library, prefix, folder):
    environment = {**os.environ, "LD_PRELOAD": library}
    return [output(WORKLOADS / f"{name}.sh", *prefix, env=environment)
            for name in ("python", "perl", "clang", "sqlite")]


def jvm(prefix, folder):
    return output(*prefix, "java", "-Xmx256m", HERE / "Churn.java", cwd=folder)


def node(prefix, folder):
    return output(*prefix, "node", HERE / "churn.js")


def rust(prefix, folder):
    output("rustc", "-O", "-g", HERE / "churn.rs", "-o", folder / "churn")
    return output(*prefix, folder / "churn")


def make(prefix, folder):
    build = folder / "build"
    output("cmake", "-G", "Unix Makefiles", "-S", PROJECT, "-B", build,
           f"-DCMAKE_C_FLAGS=-ffile-prefix-map={build}=.")
    output(*prefix, "make", "-j4", "-C", build, "nmt")
    return hashlib.sha256((build / "lib/libnmt.so").read_bytes()).hexdigest()


def cpython(prefix, folder):
    suites = ["test_threading", "test_fork1", "test_mmap", "test_signal", "test_subprocess"]
    results = folder / "results.xml"
    output(*prefix, "/usr/bin/python3", "-m", "test", "-j3", "--junit-xml", results, *suites,
           check=False, cwd=folder)
    tests = list(ElementTree.parse(results).iter("testcase"))
    assert len(tests) > 500, f"only {len(tests)} tests ran"
    return len(tests), sorted(test.get("name") for test in tests
                              if {"failure", "error"} & {part.tag for part in test})


def chromium(prefix, folder):
    """Chromium refuses to start without its sandbox, unless it is told to."""
    page = Path(shutil.copy(HERE / "churn.html", folder))
    page.chmod(0o644)
    offline = ["--disable-quic", "--disable-background-networking", "--disable-component-update",
               "--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
    dom = output(*prefix, "chromium", "--headless", "--disable-gpu", "--no-first-run", *offline,
                 f"--user-data-dir={folder}/profile", "--dump-dom", page.as_uri(), timeout=120,
                 **ordinary_user(folder))
    assert "<p>20000 rows</p>" in dom, f"the page's script did not run: {dom[:200]}"
    return dom
