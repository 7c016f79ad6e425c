"""After `cmake --install`, the README's own lines work."""

import re
import shutil

from scratch import attempt, run
from support import CONSUMER, LIBRARIES, PROJECT, FolderTest

README = (PROJECT / "README.md").read_text()
COMPILE = re.search(r"cc app\.c \$\(.*\)", README)[0]
PRELOAD = re.search(r"`(NMT_LEVEL=\w+ LD_PRELOAD=\S+) \./server`", README)[1]


class Install(FolderTest):
    def check(self, options, setup=":"):
        """On a system whose /usr/local and loader's cache are its own."""
        self.need("bwrap")
        etc = self.folder / self.id() / "etc"
        for name in "alternatives", "ld.so.conf.d":
            shutil.copytree(f"/etc/{name}", etc / name, symlinks=True)
        shutil.copy("/etc/ld.so.conf", etc)
        shutil.copy(CONSUMER / "main.c", etc.parent / "app.c")
        system = ["bwrap", "--unshare-user", "--ro-bind", "/", "/", "--dev", "/dev",
                  "--bind", LIBRARIES.parent, LIBRARIES.parent, "--bind", etc.parent, etc.parent,
                  "--bind", etc, "/etc", "--tmpfs", "/usr/local", "--chdir", etc.parent,
                  "--setenv", "TMPDIR", etc.parent]
        if attempt(*system, "true").returncode != 0:
            self.skipTest("needs namespaces")
        script = f"""cmake --install {LIBRARIES.parent} {options} >log; {setup}
                     {COMPILE} && ./a.out && {PRELOAD} ./a.out"""
        self.assertEqual(run(*system, "sh", "-ec", script), "1000\n1234\n")
        return etc

    def test_the_default_prefix(self):
        self.check("--prefix /usr/local")

    def test_another_prefix_with_the_line_that_the_install_prints(self):
        etc = self.check("--prefix private", 'eval "$(grep -o "export .*" log)"')
        self.assertFalse((etc / "ld.so.cache").exists())
