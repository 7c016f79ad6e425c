"""Lets a test run as another user, and gives it file systems of its own."""

import contextlib
import ctypes
import os
import shutil
from pathlib import Path

NOBODY = 65534

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_REC, MS_PRIVATE = 0x4000, 0x40000
MNT_DETACH = 2


def public_copy(nmt, folder):
    """Copies nmt and its libraries to where every user can run them, and returns the new nmt."""
    folder.chmod(0o755)
    for part in "bin", "lib":
        shutil.copytree(Path(nmt).resolve().parent.parent / part, folder / part, symlinks=True,
                        ignore=shutil.ignore_patterns("*.a"))
    return folder / "bin/nmt"


def as_user(uid):
    """A command prefix, for root."""
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


def as_ordinary_user():
    return as_user(NOBODY) if os.geteuid() == 0 else []


def call_libc(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def unshare_mounts():
    uid, gid = os.geteuid(), os.getegid()
    if uid == 0:
        call_libc("unshare", CLONE_NEWNS)
    else:
        call_libc("unshare", CLONE_NEWNS | CLONE_NEWUSER)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    call_libc("mount", None, b"/", None, ctypes.c_ulong(MS_REC | MS_PRIVATE), None)


@contextlib.contextmanager
def private_tmpfs(path, size_bytes, mode=0o1777):
    """Covers path with an empty tmpfs that only this process and its new children see."""
    unshare_mounts()
    options = f"size={size_bytes},mode={mode:o}".encode()
    call_libc("mount", b"tmpfs", os.fsencode(path), b"tmpfs", ctypes.c_ulong(0), options)
    try:
        yield
    finally:
        call_libc("umount2", os.fsencode(path), MNT_DETACH)
