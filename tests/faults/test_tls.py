"""Hooks that are reached with no usable TLS."""

from support import FaultTest


class TlsTest(FaultTest):
    def check(self, *calls, kinds=("blank", "inaccessible")):
        for call in calls:
            for kind in kinds:
                with self.subTest(call=call, tls=kind):
                    self.unharmed(self.program("blank_tls"), kind, call)

    def test_exit(self):
        self.check("_exit", "_Exit")

    def test_exit_by_syscall(self):
        self.check("SYS_exit", "SYS_exit_group")

    def test_exec(self):
        self.check("execve", "execv")

    def test_mmap(self):
        self.check("mmap", kinds=["blank"])
        self.check("SYS_mmap")
