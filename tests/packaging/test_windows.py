"""An install for Windows, as CMake, MinGW's gcc and tools with Microsoft's rules use it."""
import itertools
import os
import re
import subprocess
import unittest
from pathlib import Path

from scratch import ScratchTest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
MINGW = Path("/usr/x86_64-w64-mingw32")
MSVC = ["--target=x86_64-pc-windows-msvc", "-fms-compatibility", "-fms-extensions"]
STRICT = "-Werror -Wall -Wextra -pedantic -Wundef".split()


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    if done.returncode != status:
        raise AssertionError(f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


class Installed(ScratchTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.prefix = cls.folder / "Program Filés"
        run("cmake", "--install", os.environ["NMT_BUILD_FOLDER"], "--component", "libnmt",
            "--prefix", cls.prefix)

    def wine(self, program, status=0):
        return run("/usr/lib/wine/wine64", program, status=status,
                   env={**os.environ, "WINEPATH": str(self.prefix / "bin")})

    def build_project(self, source):
        build = self.folder / source.name
        run("cmake", "-S", source, "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={self.prefix}",
            "--toolchain", ROOT / "ports/windows-toolchain.cmake")
        run("cmake", "--build", build)
        return build

    def test_a_cmake_project_links_either_library(self):
        build = self.build_project(HERE / "consumer")
        for kind in ("shared", "static"):
            self.assertEqual(self.wine(build / f"{kind}.exe"), "1000\n")
            self.assertEqual("nmt.dll" in run("llvm-readobj", "--coff-imports",
                                              build / f"{kind}.exe"), kind == "shared")

    def test_the_arena_example_agrees_with_windows(self):
        build = self.build_project(ROOT / "examples")
        self.assertEqual(self.wine(build / "example-virtual_alloc.exe").splitlines(), [
            "reserved 1073741824, committed 4194304 (Windows: 4194304), in arenas 4100000",
            "reserved 1073741824, committed 2097152 (Windows: 2097152), in arenas 1500000",
            "reserved 0, committed 0 (Windows: 0), in arenas 0"])

    def test_gcc_uses_the_dll_or_no_library(self):
        program = self.folder / "gcc.exe"
        linked = [f"-L{self.prefix}/lib", "-lnmt"]
        for flags in (linked, ["-DNMT_DLL", *linked]):
            run("x86_64-w64-mingw32-gcc", *STRICT, f"-I{self.prefix}/include",
                HERE / "consumer/main.c", "-o", program, *flags)
            self.assertEqual(self.wine(program), "1000\n")
        for flags in (linked, ["-DNMT_DISABLE", "-include", "windows.h"]):
            run("x86_64-w64-mingw32-g++", "-O2", *STRICT, f"-I{self.prefix}/include",
                "-static-libgcc", "-static-libstdc++", ROOT / "tests/examples/alone.cc", "-o",
                program, *flags)
            self.wine(program)

    def test_a_linker_with_microsofts_rules_takes_the_import_library(self):
        compiled, program = self.folder / "msvc.obj", self.folder / "msvc.exe"
        for flags in ([], ["-DNMT_DLL"]):
            run("clang", *MSVC, *STRICT, *flags, "-ffreestanding", f"-I{self.prefix}/include", "-c",
                HERE / "programs/no_runtime.c", "-o", compiled)
            self.assertEqual("__imp_nmt_malloc" in run("llvm-nm", compiled), bool(flags))
            run("lld-link", "/entry:start", "/subsystem:console", f"/out:{program}", compiled,
                self.prefix / "lib/nmt.lib", MINGW / "lib/libkernel32.a")
            self.wine(program, status=42)


class HeadersUnderMicrosoftsRules(unittest.TestCase):
    """MinGW's headers stand in for Microsoft's. They need GNU C, so they come first, and all that
    tells of it is taken away before nmt's."""

    FORMS = ("-UNMT_DLL", "-DNMT_DLL", "-DNMT_DISABLE")
    FOR_MINGW = ("-fgnuc-version=12", "-D__USE_MINGW_ANSI_STDIO=0", "-D__STRICT_ANSI__",
                 "-U__SIZEOF_INT128__")
    HEADERS = sorted((ROOT / "core/include/nmt").iterdir())

    def check(self, language, standard, form, headers):
        text = "".join(path.read_text() for path in self.HEADERS
                       if language == "c++" or path.suffix == ".h")
        needed = sorted(set(re.findall(r"#include <((?!nmt/).*)>", text)))
        source = "#include <_mingw.h>\n#define __MINGW_IMPORT extern\n"
        source += "".join(f"#include <{name}>\n" for name in needed)
        source += "#undef __GNUC__\n#undef __clang__\nextern int nmt_begins;\n"
        source += "".join(f"#include <nmt/{path.name}>\n" for path in headers)
        library, = Path("/usr/lib/gcc", MINGW.name).glob("*-win32/include/c++")
        folders = [library, library / MINGW.name] if language == "c++" else []
        command = ["clang", *MSVC, "-fno-delayed-template-parsing", *STRICT,
                   "-Wgnu", "-Wmicrosoft", "-Wno-unused-parameter", "-Wno-language-extension-token",
                   *self.FOR_MINGW, "-nostdlibinc",
                   *(f"-isystem{folder}" for folder in [*folders, MINGW / "include"]),
                   f"-I{ROOT}/core/include", form, f"-std={standard}", "-x", language, "-"]
        run(*command, "-fsyntax-only", input=source)
        ours = run(*command, "-E", "-P", input=source).partition("nmt_begins")[2]
        self.assertIn("nmt_status_text", ours)
        self.assertLessEqual(set(re.findall(r"\b__\w+|#pragma GCC", ours)),
                             {"__declspec", "__stdcall", "__null"})

    def test_as_c(self):
        for form in self.FORMS:
            with self.subTest(form=form):
                self.check("c", "c11", form, [h for h in self.HEADERS if h.suffix == ".h"])

    def test_as_cpp(self):
        for form, standard in itertools.product(self.FORMS, ("c++17", "c++20")):
            with self.subTest(form=form, standard=standard):
                self.check("c++", standard, form, self.HEADERS)
