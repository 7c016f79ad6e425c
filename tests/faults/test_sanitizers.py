"""A sanitized program starts, keeps its options, and still finds its fault."""

import os
import re

from driver import NMT
from support import SOURCES, FaultTest

STATUS = 42
OPTIONS = f"exitcode={STATUS}:halt_on_error=1:symbolize=0"
VARIABLES = {"address": "ASAN_OPTIONS", "leak": "LSAN_OPTIONS", "thread": "TSAN_OPTIONS",
             "undefined": "UBSAN_OPTIONS"}


def verdict(result):
    """Leaves out the rest of a sanitizer's report, which holds PIDs and addresses."""
    found = re.findall("detected memory leaks|data race|integer overflow", result.stderr)
    return result.returncode, result.stdout, set(found)


def defaults(options):
    return [f'-DOPTIONS="{options}"', SOURCES / "sanitizer_options.c"]


class SanitizersTest(FaultTest):
    def sanitized(self, sanitizer, *flags, compiler=os.environ["CC"]):
        self.need(compiler)
        flag = f"-fsanitize={sanitizer}"
        for probe in [compiler, flag, SOURCES / "hello.c", "-o", "hello"], ["./hello"]:
            if self.call(*probe, status=None).returncode != 0:
                self.skipTest(f"{compiler} {flag} does not work here")
        return self.compile("sanitized.c", "sanitized", flag, *flags, compiler=compiler)

    def check(self, program, status=STATUS):
        expected = verdict(self.untracked(program, status=status))
        self.assertEqual(expected[1], "1\n", "untracked, it did not start")
        for prefix in self.preload(), [NMT, "run", "-q", "-o", "r.nmt"]:
            with self.subTest(tracked_by=prefix[0]):
                result = self.call(*prefix, program, status=None)
                self.assertEqual(verdict(result), expected, result.stderr)

    def check_all_places(self, sanitizer):
        plain = self.sanitized(sanitizer)
        with self.subTest(options="in the environment"):
            self.env[VARIABLES[sanitizer]] = OPTIONS
            self.check(plain)
        del self.env[VARIABLES[sanitizer]]
        flag = f"-fsanitize={sanitizer}"
        with self.subTest(options="in the program"):
            self.check(self.compile("sanitized.c", "own", flag, *defaults(OPTIONS)))
        with self.subTest(options="in a library"):
            library = self.compile("hello.c", "options.so", "-shared", "-fPIC", *defaults(OPTIONS))
            program = self.compile("sanitized.c", "user", flag, "-Wl,--no-as-needed", library)
            # Whether a library's options count depends on the compiler, but never on nmt.
            self.check(program, status=None)

    def test_address(self):
        self.check_all_places("address")

    def test_leak(self):
        self.check_all_places("leak")

    def test_thread(self):
        self.check_all_places("thread")

    def test_undefined(self):
        self.check_all_places("undefined")

    def test_address_without_leak_check(self):
        self.check(self.sanitized("address", *defaults("detect_leaks=0")), status=0)

    def test_address_by_clang(self):
        """Clang puts the sanitizer in the executable."""
        self.check(self.sanitized("address", *defaults(OPTIONS), compiler="clang"))
