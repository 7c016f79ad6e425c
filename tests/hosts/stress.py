"""stress-ng's stressors as hosts. Each does a fixed amount of work, in bounded memory."""

import re

from commands import ordinary_user, output

# For each stressor: how many operations, and the options that bound it.
STRESSORS = {
    "malloc": (50000, "--malloc-bytes 64k --malloc-max 2048 --malloc-pthreads 2"),
    "bigheap": (1000, "--bigheap-growth 64k"),
    "brk": (10000, ""),
    "vm": (2000, "--vm-bytes 16m"),
    "mmap": (8, "--mmap-bytes 4m --mmap-mprotect"),
    "mmapaddr": (2000, ""),
    "mmapfixed": (10, ""),
    "mmapmany": (20000, ""),
    "mremap": (20, "--mremap-bytes 4m"),
    "mprotect": (5000, ""),
    "madvise": (10, ""),
    "mlock": (2000, ""),
    "fork": (500, ""),
    "vfork": (500, ""),
    "exec": (100, "--exec-max 4"),
    "spawn": (100, ""),
    "daemon": (200, ""),
    "clone": (300, "--clone-max 16"),
    "pthread": (2000, "--pthread-max 32"),
    "seccomp": (100, ""),
}


def stress(name, prefix, folder):
    operations, bounds = STRESSORS[name]
    # An ordinary user may install a seccomp filter only with no_new_privs.
    prefix = ["setpriv", "--no-new-privs", *prefix]
    # Without --oomable, stress-ng quietly restarts a stressor that was killed.
    output(*prefix, "stress-ng", f"--{name}", 1, f"--{name}-ops", operations, *bounds.split(),
           "--verify", "--oomable", "--timeout", 30, "--metrics", "--yaml", "metrics",
           "--log-file", "log", timeout=120, **ordinary_user(folder))
    log = (folder / "log").read_text()
    done = re.search(r"bogo-ops: (\d+)", (folder / "metrics").read_text())
    assert done and int(done[1]) >= operations, f"it did not finish its work:\n{log}"
    return re.findall(r"stress-ng: (?:fail|error|warn): +\[\d+\] (.*)", log)
