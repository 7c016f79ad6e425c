"""Builds a program against nmt in each way that users do. Nothing that is installed may need the
source or the build tree, so both are deleted first."""

import shutil
from pathlib import Path

from scratch import run
from support import CONSUMER, PROJECT, FolderTest, build

TOOL_PARTS = "CMakeLists.txt", "LICENSE", "arch", "cmake", "core", "docs", "tools"


def make_repository(folder):
    shutil.copytree(PROJECT, folder, ignore=lambda parent, names: (
        set(names) - set(TOOL_PARTS) if Path(parent) == PROJECT else ()))
    run("git", "init", "--initial-branch=main", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false", "commit",
        "-m", "Copy", cwd=folder)


class Consumers(FolderTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        source, tree = cls.folder / "source", cls.folder / "tree"
        make_repository(source)

        build(source, tree / "nmt", "-DCMAKE_BUILD_TYPE=Debug")  # the quickest to compile
        run("cpack", cwd=tree / "nmt")
        cls.dependencies = {}
        for package in (tree / "nmt").glob("*.deb"):
            name = run("dpkg-deb", "--field", package, "Package").strip()
            depends = run("dpkg-deb", "--field", package, "Depends")
            cls.dependencies[name] = {item.split()[0] for item in depends.split(",")}
            run("dpkg-deb", "--extract", package, cls.folder / "deb")
            run("dpkg-deb", "--extract", package, cls.folder / name)
        cls.prefix = cls.folder / "deb/usr"

        build(CONSUMER, tree / "fetched", f"-DNMT_URL=file://{source}", "-DNMT_INSTALL=ON",
              "-DCMAKE_BUILD_TYPE=Debug")
        run("cmake", "--install", tree / "fetched", "--prefix", cls.folder / "fetched")
        shutil.rmtree(source)
        shutil.rmtree(tree)

    def check(self, program):
        """Alone it counts its own calls. Under `nmt run` the same totals hold malloc's too."""
        nmt, recording = self.prefix / "bin/nmt", self.folder / "consumer.nmt"
        self.assertEqual(run(program), "1000\n")
        self.assertEqual(run(nmt, "run", "-o", recording, "--", program), "1234\n")
        self.assertIn(";main;fill_cache 1000\n", run(nmt, "report", recording, "--format=folded"))

    def link(self, *flags, package="nmt"):
        variables = {"PKG_CONFIG_PATH": str(self.prefix / "lib/pkgconfig")}
        program = self.folder / "program"
        run("cc", CONSUMER / "main.c", "-o", program, f"-Wl,-rpath,{self.prefix}/lib", *flags,
            *run("pkg-config", "--cflags", "--libs", package, variables=variables).split(),
            "-Wl,-Bdynamic")
        return program

    def test_each_package_depends_only_on_what_it_needs(self):
        self.assertEqual(self.dependencies["libnmt"] - {"libgcc-s1"}, {"libc6"})
        for package, needs_them in ("libnmt-report", False), ("nmt", True):
            needed = " ".join(self.dependencies[package])
            self.assertIn("libnmt", self.dependencies[package])
            self.assertIn("libdw1", needed)
            for library in "libncurses", "libmicrohttpd", "liburcu":
                self.assertEqual(library in needed, needs_them, (package, library))

    def test_find_package_with_the_tracker_alone(self):
        build(CONSUMER, self.folder / "found", f"-DCMAKE_PREFIX_PATH={self.folder}/libnmt/usr")
        self.check(self.folder / "found/shared")
        self.check(self.folder / "found/static")

    def test_find_package_with_the_report_library(self):
        (self.folder / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.22)
            project(reporter C)
            find_package(nmt REQUIRED)
            add_executable(reporter {CONSUMER}/main.c)
            target_link_libraries(reporter nmt::report)""")
        build(self.folder, self.folder / "reporter", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.check(self.folder / "reporter/reporter")

    def test_pkg_config(self):
        self.check(self.link())

    def test_pkg_config_with_the_report_library(self):
        self.check(self.link("-Wl,--no-as-needed", package="nmt-report"))

    def test_the_archive_in_a_program_that_exports_it(self):
        self.check(self.link("-no-pie", "-rdynamic", "-Wl,-Bstatic"))

    def test_fetch_content(self):
        self.check(self.folder / "fetched/bin/shared")
        self.check(self.folder / "fetched/bin/static")
