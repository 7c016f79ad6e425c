"""Programs of another libc or word size run as they did, with another shim or with none."""

import shutil
from pathlib import Path

from driver import NMT
from support import FaultTest, outcome

# glibc is itself a dynamically linked program, which prints its version.
LIBC_32 = Path("/usr/lib32/libc.so.6")
RUN = [NMT, "run", "-q", "-o", "r.nmt"]


class ForeignTest(FaultTest):
    def musl(self):
        self.need("musl-gcc")
        return self.compile("hello.c", "guest", compiler="musl-gcc")

    def narrow(self):
        try:
            self.call(LIBC_32)
        except OSError as error:
            self.skipTest(f"needs 32-bit programs: {error}")
        return Path(shutil.copy(LIBC_32, self.folder / "guest"))

    def check_under_run(self, *command):
        """nmt may say that it could not track the program. The loader must say nothing."""
        expected = outcome(self.untracked(*command))
        status, stdout, stderr = outcome(self.call(*RUN, *command, status=None))
        others = [line for line in stderr.splitlines(True) if not line.startswith("nmt: ")]
        self.assertEqual((status, stdout, "".join(others)), expected)

    def check_launched(self, guest):
        """The status is nmt's own if there is nothing to record."""
        expected = self.untracked(guest)
        result = self.call(*RUN, guest, status=None)
        self.assertEqual(result.stdout, expected.stdout, result.stderr)
        self.assertIn(result.returncode, (0, 125))
        self.assertRegex(result.stderr, r"\A(nmt: .*\n)*\Z")

    def check_child(self, guest):
        launcher = self.program("launcher")
        self.env["PATH"] += f":{self.folder}"
        for function, name in (("execve", guest), ("execl", guest), ("execvp", guest.name),
                               ("posix_spawn", guest), ("posix_spawnp", guest.name),
                               ("system", guest.name)):
            with self.subTest(function):
                self.unharmed(launcher, function, name)
        with self.subTest("nmt run"):
            self.check_under_run("sh", "-c", f"{guest}; exit")

    def script_for(self, interpreter):
        script = self.folder / "guest-script"
        script.write_text(f"#!{interpreter}\n")
        script.chmod(0o755)
        return script

    def test_looking_at_a_program_keeps_the_locks_on_it(self):
        self.unharmed(self.program("life"), "lock-and-spawn")

    def test_musl_launched(self):
        self.check_launched(self.musl())

    def test_musl_child(self):
        self.check_child(self.musl())

    def test_musl_child_of_a_static_launcher(self):
        launcher = self.compile("launcher.c", "static", "-static")
        self.unharmed(launcher, "execve", self.musl())

    def test_musl_script(self):
        self.check_child(self.script_for(self.musl()))

    def test_32_bit_launched(self):
        self.check_launched(self.narrow())

    def test_32_bit_child(self):
        self.check_child(self.narrow())

    def test_32_bit_script(self):
        self.check_child(self.script_for(self.narrow()))
