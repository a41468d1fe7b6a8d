"""Measures sonde beside perf. Exits with 1 if a target is missed or could not be measured."""

import argparse
import importlib
import os
import pkgutil
import shutil
import sys
import tempfile
from pathlib import Path
from types import ModuleType

from . import benchmarks, table
from .harness import Bench, BenchError, Profiler, output_of


def find_benchmarks() -> dict[str, ModuleType]:
    return {
        module.name: importlib.import_module(f"{benchmarks.__name__}.{module.name}")
        for module in pkgutil.iter_modules(benchmarks.__path__)
    }


def program(name: str) -> str:
    path = shutil.which(os.path.expanduser(name))
    if not path:
        raise argparse.ArgumentTypeError(f"no such program: {name}")
    return os.path.abspath(path)


def parse_options(modules: dict[str, ModuleType]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m bench",
        description=__doc__,
        epilog="benchmarks:\n" + "\n".join(f"  {n:15}{m.__doc__}" for n, m in modules.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--sonde", type=program, default="build/sonde", help="default: %(default)s")
    add("--perf", type=program, default="perf", help="default: the one on PATH")
    add("--samply", type=program, default=shutil.which("samply"), help="default: the one on PATH")
    add("--only", nargs="+", choices=modules, metavar="NAME", help="run only these benchmarks")
    add("--runs", type=int, default=3, help="runs behind each timing (default: %(default)s)")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    return options


def print_setting(bench: Bench) -> None:
    for profiler in bench.profilers:
        print(output_of([profiler.path, "--version"]).strip())
    system = os.uname()
    print(f"Linux {system.release}, {system.machine}, {bench.cores} cores\n")


def measure(name: str, module: ModuleType, bench: Bench) -> bool:
    """Prints each row as it comes, since the whole takes minutes. True if all targets are met."""
    met = True
    try:
        for row in module.run(bench):
            table.print_row(row)
            met &= row.met
    except (BenchError, OSError) as error:
        print(f"{name}: NOT MEASURED: {error}", flush=True)
        return False
    return met


def main() -> int:
    modules = find_benchmarks()
    options = parse_options(modules)
    with tempfile.TemporaryDirectory(prefix="sonde-bench-") as scratch:
        os.environ.setdefault("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
        os.environ.pop("DEBUGINFOD_URLS", None)
        os.environ["HOME"] = scratch  # or perf would fill the user's ~/.debug
        bench = Bench(
            sonde=Profiler(options.sonde),
            perf=Profiler(options.perf, ("--call-graph", "dwarf")),
            runs=options.runs,
            scratch=Path(scratch),
            samply=options.samply,
        )
        print_setting(bench)
        table.print_header()
        usual = [n for n, module in modules.items() if not hasattr(module, "ONLY_IF_NAMED")]
        missed = [n for n in options.only or usual if not measure(n, modules[n], bench)]
    print(f"\nMissed: {', '.join(missed)}" if missed else "\nAll targets are met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
