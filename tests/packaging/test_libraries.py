"""The built libraries and the headers, as a linker and a compiler see them."""

import os
import re
import subprocess
import unittest
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent.parent
LIBRARIES = Path(os.environ["NMT_BUILD_FOLDER"]) / "lib"


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          **options)
    assert done.returncode == 0, f"{command}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def exported(library):
    rows = [line.split() for line in run("readelf", "-W", "--dyn-syms", library).splitlines()]
    return {row[7] for row in rows if len(row) == 8 and row[5] == "DEFAULT" and row[6] != "UND"}


def declared():
    headers = "".join(path.read_text() for path in (PROJECT / "core").rglob("*.h"))
    return set(re.findall(r"^NMT_API[^;(]*?(\w+)\(", headers, re.MULTILINE))


class Libraries(unittest.TestCase):
    def test_exactly_the_declared_functions_are_exported(self):
        tracker = exported(LIBRARIES / "libnmt.so")
        self.assertIn("nmt_malloc", tracker)
        self.assertEqual(tracker | exported(LIBRARIES / "libnmt-report.so"), declared())

    def test_the_shim_interposes_all_of_libnmt(self):
        self.assertLessEqual(exported(LIBRARIES / "libnmt.so"),
                             exported(LIBRARIES / "libnmt-preload.so"))

    def test_the_archive_has_the_api_and_takes_no_foreign_name(self):
        names = set(run("nm", "-g", "--defined-only", "-j", LIBRARIES / "libnmt.a").split())
        self.assertLessEqual(exported(LIBRARIES / "libnmt.so"), names)
        self.assertEqual([name for name in names if not re.match(r"nmt_|.*\.o:", name)], [])

    def test_what_lives_in_other_processes_needs_only_the_c_run_time(self):
        for library in "libnmt.so", "libnmt-preload.so":
            needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", LIBRARIES / library))
            self.assertIn("libc.so.6", needed)
            for name in needed:
                self.assertRegex(name, r"^(libc|libgcc_s|ld-linux.*)\.so")

    def test_the_soname_carries_the_major_version(self):
        self.assertRegex(run("readelf", "-d", LIBRARIES / "libnmt.so"), r"SONAME.*libnmt\.so\.\d+]")

    def test_each_header_stands_alone_in_strict_c_and_cxx(self):
        include = PROJECT / "core/include"
        for header in (include / "nmt").glob("*.h"):
            for language in ["-xc", "-std=c11"], ["-xc++", "-std=c++17", "-Wold-style-cast"]:
                for mode in "-UNMT_DISABLE", "-DNMT_DISABLE":
                    with self.subTest(header=header.name, language=language[0], mode=mode):
                        run("cc", *language, mode, "-fsyntax-only", "-pedantic", "-Wall", "-Wextra",
                            "-Wconversion", "-Werror", f"-I{include}", "-",
                            input=f"#include <nmt/{header.name}>\nint not_empty;\n")
