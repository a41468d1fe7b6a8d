"""The page of `sonde view` for a million samples of a compiler, in headless Chromium."""

import statistics
import time
from collections.abc import Iterator

from .. import chromium, programs
from ..harness import Bench, BenchError, measure
from ..table import Row, Target
from .reading import Recording, reading, record_enough

SAMPLES = 1_000_000
RATE = ("-F", "25000", "-m", "2048")

# Clicks the widest frame at this depth, and resolves once that has been painted.
ZOOM = """ready.then(async (page) => {
    const canvas = byId('flame'), area = canvas.getBoundingClientRect();
    const [box] = page.views.get('flame').boxes[%d].toSorted((a, b) => b.width - a.width);
    const clientX = area.x + box.x + box.width / 2;
    const clientY = area.y - canvas.scrollTop + %d.5 * FRAME_HEIGHT;
    const before = location.hash, start = performance.now();
    canvas.dispatchEvent(new MouseEvent('click', { clientX, clientY, bubbles: true }));
    await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    return location.hash === before ? null : performance.now() - start;
})"""


def zoom_ms(browser: chromium.Chromium, depth: int) -> float:
    milliseconds = browser.evaluate(ZOOM % (depth, depth))
    if milliseconds is None:
        raise BenchError("a click did not zoom")
    return float(milliseconds)


def run(bench: Bench) -> Iterator[Row]:
    program, page = chromium.find(), bench.scratch / "perf.html"
    if not program:
        raise BenchError("there is no chromium on PATH")
    compilers = Recording("clang++", bench.sonde, programs.at_once(programs.clang(), bench.cores))
    samples = record_enough(bench, compilers, RATE, SAMPLES)

    view = reading(bench.sonde, ["view", "--no-open", "-o", str(page)], bench.recording)
    yield Row(f"view: {samples:,} samples", "{:.2f} s", None, measure(view).wall_seconds)
    yield Row("  its page", "{:.1f} MB", Target("<", 10), page.stat().st_size / 1e6)
    with chromium.Chromium(program) as browser:
        draws = []
        for _ in range(bench.runs):
            start = time.perf_counter()
            browser.open(page)
            draws.append(time.perf_counter() - start)
        yield Row("  first draw", "{:.2f} s", Target("<=", 1), statistics.median(draws))
        zooms = [zoom_ms(browser, depth) for depth in range(3, 24, 4)]
        yield Row("  zoom", "{:.0f} ms", Target("<=", 50), statistics.median(zooms))
