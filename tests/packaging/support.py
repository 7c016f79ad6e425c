"""What the tests of packaging share."""

import os
from pathlib import Path

from scratch import ScratchTest, run

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent.parent
CONSUMER = HERE / "consumer"
LIBRARIES = Path(os.environ["NMT_BUILD_FOLDER"]) / "lib"
SHIM = LIBRARIES / "libnmt-preload.so"
ARCHIVE = [LIBRARIES / "libnmt.a"]
SHARED = [LIBRARIES / "libnmt.so", f"-Wl,-rpath,{LIBRARIES}"]


def build(source, folder, *options, generator="Ninja"):
    run("cmake", "-G", generator, "-S", source, "-B", folder, *options)
    run("cmake", "--build", folder, "--parallel", os.cpu_count())


class FolderTest(ScratchTest):
    preloaded = {"LD_PRELOAD": str(SHIM), "NMT_PUBLISH": "0"}

    @classmethod
    def compile(cls, name, *arguments, compiler="cc"):
        run(compiler, "-O1", "-g", "-D_GNU_SOURCE", f"-I{PROJECT}/core/include", *arguments,
            "-Wl,--fatal-warnings", "-o", cls.folder / name)
        return cls.folder / name
