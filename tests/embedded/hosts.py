"""Builds the programs of this folder over each allocator."""

import json
import re
import unittest
from pathlib import Path

from scratch import run
from tracked import NMT, Case, stacks

HERE = Path(__file__).resolve().parent
# Frames that depend on how the allocator was built. jemalloc 5.2 leaves aligned new to libstdc++.
VARYING = re.compile("strdup|operator new|^aligned_alloc$")
# Each allocator's archive, and its shared library.
ALLOCATORS = {"jemalloc": ("libjemalloc_pic.a", "-ljemalloc"),
              "tcmalloc": ("libtcmalloc_minimal.a", "-ltcmalloc_minimal")}


def archive(allocator):
    path = Path(run("c++", f"-print-file-name={ALLOCATORS[allocator][0]}").strip())
    if not path.is_absolute():
        raise unittest.SkipTest(f"there is no {path}")
    return path


def report(target):
    return json.loads(run(NMT, "report", target, "--format", "json"))


def notes(target):
    return " ".join(run(NMT, "report", target).split())


def by_site(target):
    """Every figure of each stack, from its site inwards. A report leaves out the hooks' frames."""
    figures = {}
    for metric in "live-bytes", "live-blocks", "total-bytes", "total-blocks":
        for names, value in stacks(target, metric):
            sites = [at for at, name in enumerate(names) if name.startswith("site_")]
            if sites:
                key = metric, *(name for name in names[sites[0]:] if not VARYING.search(name))
                figures[key] = figures.get(key, 0) + value
    return figures


class Embedded(Case):
    @classmethod
    def build(cls, name, *inputs):
        output = cls.folder / name
        if not output.exists():
            run("c++", "-O2", "-g", "-std=c++17", "-pthread", *inputs, "-o", output)
        return output

    @classmethod
    def program(cls, name, *options):
        code = cls.build("program.o", "-c", "-fPIC", HERE / "program.cc")
        return cls.build(name, code, *options)

    def static(self, allocator):
        return self.program(allocator, archive(allocator))

    def hidden(self, allocator):
        """All of the program lies in a library that exports only main."""
        library = self.program(f"lib{allocator}-user.so", "-shared", archive(allocator),
                               "-static-libstdc++", "-Wl,--exclude-libs,ALL")
        return self.build(f"{allocator}-user", library)

    def expected(self, allocator):
        """What the same program gives on the shared library."""
        figures = by_site(self.record(self.program(f"{allocator}-shared", "-Wl,--no-as-needed",
                                                   ALLOCATORS[allocator][1])))
        self.assertEqual(figures["live-bytes", "site_after_throw"], 777)
        self.assertEqual(figures["live-bytes", "site_in_handler"], 3333)
        self.assertNotIn(("live-bytes", "site_reserve"), figures)
        return figures
