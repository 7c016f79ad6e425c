"""nmt as part of another project's build."""

import json
from collections import Counter

from scratch import attempt, run
from support import CONSUMER, PROJECT, FolderTest, build


class Subproject(FolderTest):
    def build(self, *options, **keywords):
        """Builds the consumer, runs its programs, and returns its folder."""
        tree = self.folder / self.id()
        build(CONSUMER, tree, f"-DNMT_FOLDER={PROJECT}", *options, **keywords)
        programs = [path for path in (tree / "shared", tree / "static") if path.exists()]
        self.assertTrue(programs)
        for program in programs:
            self.assertEqual(run(program), "1000\n")
            self.assertEqual(run(program, variables=self.preloaded), "1234\n")
        if "libnmt-hooks.so" in self.libraries(tree):
            self.assertEqual(run(tree / "shared", "process"), "1234\n")
        return tree

    @staticmethod
    def libraries(tree):
        return {path.name for path in (tree / "nmt/lib").glob("*") if path.suffix in (".so", ".a")}

    def test_it_builds_only_what_is_linked_and_installs_nothing(self):
        tree = self.build("-DKINDS=static", "-DCMAKE_BUILD_TYPE=Debug", generator="Unix Makefiles")
        self.assertEqual(self.libraries(tree), {"libnmt.a"})
        self.assertNotIn("libdw", (tree / "CMakeCache.txt").read_text())
        run("cmake", "--install", tree, "--prefix", tree / "prefix")
        self.assertEqual([path.name for path in (tree / "prefix").rglob("*") if path.is_file()],
                         ["static"])

    def test_the_tracker_is_compiled_once_under_gccs_lto(self):
        self.need("gcc")
        tree = self.build("-DCMAKE_C_COMPILER=gcc", "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON",
                          "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
        files = Counter(command["file"]
                        for command in json.loads((tree / "compile_commands.json").read_text()))
        self.assertEqual({count for file, count in files.items()
                          if file.startswith((f"{PROJECT}/core", f"{PROJECT}/arch"))
                          and "/library/" not in file}, {1})
        has_hooks = any("/preload/linked/" in file for file in files)
        self.assertEqual(self.libraries(tree),
                         {"libnmt.a", "libnmt.so", *["libnmt-hooks.so"] * has_hooks})

    def test_clangs_thin_lto(self):
        self.need("clang", "ld.lld")
        self.build("-DCMAKE_C_COMPILER=clang", "-DCMAKE_C_FLAGS=-flto=thin",
                   "-DCMAKE_C_VISIBILITY_PRESET=hidden",
                   *(f"-DCMAKE_{kind}_LINKER_FLAGS=-fuse-ld=lld"
                     for kind in ("EXE", "SHARED", "MODULE")))

    def test_another_platform_is_refused_in_one_line(self):
        for option, name in (("-DCMAKE_SYSTEM_NAME=FreeBSD", "FreeBSD"),
                             ("-DCMAKE_C_FLAGS=-nostdinc", "this C library")):
            done = attempt("cmake", "-S", PROJECT, "-B", self.folder / name, option)
            self.assertEqual(done.stderr.count("CMake Error"), 1)
            self.assertRegex(done.stderr, f"nmt does not support {name}: it needs 64-bit Linux")

    def test_what_is_missing_is_named_in_one_line(self):
        done = attempt("cmake", "-S", CONSUMER, "-B", self.folder / "lacking",
                       f"-DNMT_FOLDER={PROJECT}", f"-DCMAKE_FIND_ROOT_PATH={self.folder}",
                       "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY")
        self.assertNotEqual(done.returncode, 0)
        self.assertEqual(done.stderr.count("CMake Error"), 1)
        self.assertRegex(done.stderr, r"nmt needs Concurrency Kit .*\(libck-dev\)")
