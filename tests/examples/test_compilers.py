"""nmt.hpp under each compiler, with the flags that its users may have."""
import shutil
import signal
import tempfile
import unittest
from pathlib import Path

from test_programs import BUILD, ROOT, run

STRICT = ("-Werror -Wall -Wextra -pedantic -Wshadow -Wconversion -Wsign-conversion -Wundef"
          " -Wold-style-cast -Wcast-qual -Wzero-as-null-pointer-constant -Wextra-semi").split()
LIBRARY = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lnmt"]


class Gcc(unittest.TestCase):
    compiler = "g++"

    def build(self, source, *flags):
        if shutil.which(self.compiler) is None:
            self.skipTest(f"no {self.compiler}")
        program = Path(self.enterContext(tempfile.TemporaryDirectory())) / "program"
        run(self.compiler, f"-I{ROOT}/core/include", Path(__file__).with_name(source), "-o",
            program, *flags)
        return program

    def test_it_compiles_alone(self):
        for flags in (["-std=c++17", *LIBRARY], ["-std=c++20", *LIBRARY],
                      ["-std=c++17", "-DNMT_DISABLE"]):
            with self.subTest(flags=flags):
                program = self.build("alone.cc", "-O2", *STRICT, *flags)
                run(program)
                self.assertIn("std::bad_alloc", run(program, "much", status=-signal.SIGABRT).stderr)

    def test_without_exceptions_a_failure_aborts(self):
        for flags in (LIBRARY, ["-DNMT_DISABLE"]):
            with self.subTest(flags=flags):
                program = self.build("alone.cc", "-std=c++20", "-fno-exceptions", "-fno-rtti",
                                     *STRICT, *flags)
                run(program)
                self.assertEqual(run(program, "much", status=-signal.SIGABRT).stderr, "")

    def test_coroutines(self):
        """Compilers differ in when they destroy awaiters, and so do their optimisers."""
        for level in ("-O0", "-O2"):
            with self.subTest(level=level):
                done = run(self.build("scoped_promise.cc", "-std=c++20", level, "-pthread",
                                      "-lcmocka", *LIBRARY))
                self.assertIn("PASSED", done.stderr)


class Clang(Gcc):
    compiler = "clang++"
