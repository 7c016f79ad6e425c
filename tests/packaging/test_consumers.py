"""Builds a program against nmt in each way that users do. Nothing that is installed may need the
source or the build tree, so both are deleted first."""

import os
import shutil
import tempfile
import unittest
from pathlib import Path

from test_libraries import PROJECT, run

CONSUMER = Path(__file__).resolve().parent / "consumer"
TOOL_PARTS = "CMakeLists.txt", "LICENSE", "arch", "cmake", "core", "docs", "tools"


def build(source, folder, *options):
    run("cmake", "-G", "Ninja", "-S", source, "-B", folder, *options)
    run("cmake", "--build", folder)


def make_repository(folder):
    shutil.copytree(PROJECT, folder, ignore=lambda parent, names: (
        set(names) - set(TOOL_PARTS) if Path(parent) == PROJECT else ()))
    run("git", "init", "--initial-branch=main", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false", "commit",
        "-m", "Copy", cwd=folder)


class Consumers(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.folder = Path(scratch.name)
        source, tree = cls.folder / "source", cls.folder / "tree"
        make_repository(source)

        build(source, tree / "nmt", "-DCMAKE_BUILD_TYPE=Debug")  # the quickest to compile
        run("cpack", cwd=tree / "nmt")
        package, = (tree / "nmt").glob("*.deb")
        cls.dependencies = run("dpkg-deb", "--field", package, "Depends")
        run("dpkg-deb", "--extract", package, cls.folder / "deb")
        cls.prefix = cls.folder / "deb/usr"

        build(CONSUMER, tree / "fetched", f"-DNMT_URL=file://{source}", "-DCMAKE_BUILD_TYPE=Debug")
        run("cmake", "--install", tree / "fetched", "--prefix", cls.folder / "fetched")
        cls.fetched_cache = (tree / "fetched/CMakeCache.txt").read_text()
        shutil.rmtree(source)
        shutil.rmtree(tree)

    def check(self, program):
        """Alone it counts its own calls. Under `nmt run` the same totals hold malloc's too."""
        nmt, recording = self.prefix / "bin/nmt", self.folder / "consumer.nmt"
        self.assertEqual(run(program), "1000\n")
        self.assertEqual(run(nmt, "run", "-o", recording, "--", program), "1234\n")
        self.assertIn(";main;fill_cache 1000\n", run(nmt, "report", recording, "--format=folded"))

    def compile(self, *flags, package="nmt"):
        environment = {**os.environ, "PKG_CONFIG_PATH": str(self.prefix / "lib/pkgconfig")}
        program = self.folder / "program"
        run("cc", CONSUMER / "main.c", "-o", program, f"-Wl,-rpath,{self.prefix}/lib", *flags,
            *run("pkg-config", "--cflags", "--libs", package, env=environment).split(),
            "-Wl,-Bdynamic")
        return program

    def test_the_package_names_the_libraries_that_it_needs(self):
        self.assertIn("libdw1", self.dependencies)

    def test_find_package(self):
        build(CONSUMER, self.folder / "found", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.check(self.folder / "found/shared")
        self.check(self.folder / "found/static")

    def test_pkg_config(self):
        self.check(self.compile())

    def test_pkg_config_with_the_report_library(self):
        self.check(self.compile("-Wl,--no-as-needed", package="nmt-report"))

    def test_the_archive_in_a_program_that_exports_it(self):
        self.check(self.compile("-no-pie", "-rdynamic", "-Wl,-Bstatic"))

    def test_fetch_content(self):
        self.assertNotIn("libdw", self.fetched_cache)
        self.check(self.folder / "fetched/bin/shared")
        self.check(self.folder / "fetched/bin/static")
