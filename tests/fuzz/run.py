"""Runs fuzz targets: briefly and the same way each time, or for --seconds each."""

import argparse
import subprocess
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "system"))

import seeds  # noqa: E402
import support  # noqa: E402

LIMITS = "-rss_limit_mb=2048", "-malloc_limit_mb=256", "-timeout=20", "-max_len=32768"
SKIPPED = 77

# About half a second of each.
BRIEF_RUNS = {"records": 10000, "names": 3000, "events": 3000, "etm": 2000, "tracepoint": 40}
USUAL_BRIEF_RUNS = 300


def passes(fuzzer, folder, target, seconds):
    """The commands' own output is closed; libFuzzer and the sanitizers keep theirs."""
    corpus = folder / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    brief = "-seed=1", "-reload=0", f"-runs={BRIEF_RUNS.get(target, USUAL_BRIEF_RUNS)}"
    command = [
        fuzzer,
        f"--target={target}",
        f"--folder={folder}",
        f"-artifact_prefix={folder}/{target}-",
        "-close_fd_mask=3",
        "-detect_leaks=0",  # but at the end, as the libraries' leaks would start a search each time
        *LIMITS,
        *([f"-max_total_time={seconds}"] if seconds else brief),
        corpus,
        seeds.write(folder, target),
    ]
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace")
    lines = result.stderr.splitlines()
    shown = lines[-80:] if result.returncode else [line for line in lines if "DONE" in line]
    print(f"{target}:", *shown, sep="\n  ", flush=True)
    return result.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fuzzer", type=Path, required=True, help="the program sonde_fuzz")
    parser.add_argument("--folder", type=Path, help="keeps the corpus and what fails")
    parser.add_argument("--seconds", type=int)
    parser.add_argument("targets", nargs="*", help=", ".join(seeds.TARGETS))
    options = parser.parse_args()
    for target in set(options.targets) - set(seeds.TARGETS):
        parser.error(f"there is no target {target}, only {', '.join(seeds.TARGETS)}")
    folder = (options.folder or support.new_folder()).resolve()
    try:
        seeds.write_named_files(folder)
        results = [
            passes(options.fuzzer.resolve(), folder, target, options.seconds)
            for target in options.targets or seeds.TARGETS
        ]
    except unittest.SkipTest as reason:
        print(f"skipped: {reason}")
        return SKIPPED
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
