#!/usr/bin/env python3
"""Runs a case under nmt and compares the report with the numbers that it prints (see case.h)."""

import argparse
import os
import subprocess
import sys
import tempfile

METRICS = {
    "malloc": ("live-bytes", "live-blocks"),
    "total": ("total-bytes", "total-blocks"),
    "mmap": ("reserved", "committed"),
}


def output_of(command, **options):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                          **options)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} ended with {done.returncode}:\n{done.stderr}")
    return done.stdout


def total_under(function, folded):
    rows = (line.rpartition(" ") for line in folded.splitlines())
    return sum(int(value) for stack, _, value in rows if function in stack.split(";"))


def mismatches(nmt, recording, lines):
    for kind, metrics in METRICS.items():
        expected = [line.split()[2:] for line in lines if line.startswith(f"expect {kind} ")]
        for column, metric in enumerate(metrics if expected else ()):
            folded = output_of([nmt, "report", recording, "--format", "folded", "--metric", metric])
            for function, *values in expected:
                reported = total_under(function, folded)
                if reported != int(values[column]):
                    yield f"{function}: {metric} is {reported}, not {values[column]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--allocator", default="", help="a library to preload behind nmt")
    parser.add_argument("nmt")
    parser.add_argument("command", nargs="+")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        recording = os.path.join(folder, "case.nmt")
        lines = output_of([args.nmt, "run", "-o", recording, "--", *args.command], cwd=folder,
                          env={**os.environ, "LD_PRELOAD": args.allocator}).splitlines()
        if lines[-1:] != ["ok"] or not any(line.startswith("expect ") for line in lines):
            sys.exit("the case must expect something, and print 'ok' last")
        sys.exit("\n".join(mismatches(args.nmt, recording, lines)) or None)


if __name__ == "__main__":
    main()
