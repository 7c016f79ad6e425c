"""A host that is built with ThreadSanitizer sees its own races, and none in an uninstrumented nmt.
"""

from scratch import attempt
from support import ARCHIVE, HERE, LIBRARIES, SHARED, FolderTest

DYNAMIC = [LIBRARIES / "libnmt-report.so", *SHARED]
STATIC = ["-DWITHOUT_REPORT_LIBRARY", *ARCHIVE]  # it would bring libnmt.so, to keep the books


class ThreadSanitizer(FolderTest):
    def check(self, compiler, flags):
        self.need(compiler)
        host = self.compile("host", "-fsanitize=thread", HERE / "programs/unordered.c", *flags,
                            compiler=compiler)
        # Older sanitizers cannot cope with the random addresses of newer kernels.
        command = "setarch", "-R", host
        variables = {"NMT_LEVEL": "detail", "NMT_DIR": str(self.folder / "ledgers")}
        done = attempt(*command, variables=variables)
        self.assertEqual((done.returncode, done.stdout), (0, "done\n"), done.stderr)
        self.assertIn("global 'raced'", attempt(*command, "race", variables=variables).stderr)

    def test_gcc_shared(self):
        self.check("gcc", DYNAMIC)

    def test_gcc_static(self):
        self.check("gcc", STATIC)

    def test_clang_shared(self):
        self.check("clang", DYNAMIC)

    def test_clang_static(self):
        self.check("clang", STATIC)
