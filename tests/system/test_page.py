"""The page of `sonde view` in real Chromium, on recordings made by hand to have known totals."""

import functools
import json
import struct
import sys
import unittest

import accesses
import etm
import perfdata
import precise_samples
import support
import wall_time

sys.path.append(str(support.TESTS.parent))
from bench import chromium  # noqa: E402

MILLISECOND = 10**6
# Each phase is a thread, a stack and a number of samples, which come one a millisecond.
PHASES = [(7, "main walk walk hash", 50), (7, "main parse", 30), (8, "main parse hash", 20)]

browser = None
unless_sanitized = unittest.skipIf(support.SANITIZED, "the sanitizers do not see into the browser")


def setUpModule():
    global browser
    browser = chromium.Chromium(support.require("chromium"))
    unittest.addModuleCleanup(browser.close)


def program():
    return support.build("page.c", "-O1", "-g", "-no-pie")


def comm(tid, name):
    body = struct.pack("<2I", 7, tid) + name + b"\0"
    return perfdata.with_trailer(perfdata.COMM, body, tid=tid)


def save(data):
    path = support.new_folder() / "perf.data"
    path.write_bytes(data)
    return path


def recording(phases, binary=None, threads={7: b"boss", 8: b"helper"}, more=()):
    """It has two events, and the phases are of the first."""
    symbols = support.addresses(program())
    records = precise_samples.start(binary or program())
    records += [comm(tid, name) for tid, name in threads.items()]
    stacks = [(tid, stack) for tid, stack, count in phases for _ in range(count)]
    for time, (tid, stack) in enumerate(stacks, 1):
        chain = [symbols[name] + 32 for name in reversed(stack.split())]
        records.append(
            perfdata.sample(time * MILLISECOND, [perfdata.CONTEXT_USER, *chain], chain[0], tid)
        )
    return save(perfdata.file([*records, *more], [perfdata.attr(), perfdata.attr(config=2)]))


def view(path, *args):
    page = support.new_folder() / "page.html"
    support.sonde("view", "--no-open", "-f", "-i", path, "-o", page, *args)
    return page


@functools.cache
def known_page():
    ip = support.addresses(program())["parse"]
    fault = perfdata.sample(100 * MILLISECOND, [perfdata.CONTEXT_USER, ip], ip, id=2)
    return view(recording(PHASES, more=[fault]), "--source")


def on_page(expression):
    return browser.evaluate(f"ready.then((page) => {expression})")


def text(id):
    return browser.evaluate(f"byId('{id}').textContent")


def rows(id):
    cells = "[...row.cells].map((cell) => cell.textContent)"
    return browser.evaluate(f"[...document.querySelectorAll('#{id} tbody tr')].map(row => {cells})")


def totals():
    """Maps each function in the table to its self and total shares."""
    return {row[3]: tuple(row[:2]) for row in rows("functions")}


def frames():
    """What the flame graph has drawn: by depth, each name and its percentage of the width."""
    width = "Math.round(100 * box.width / byId('flame').clientWidth)"
    box = f"`${{shortName(page.profile, box.frame.id)}} ${{{width}}}`"
    drawn = on_page(f"page.views.get('flame').boxes.map((row) => row.map((box) => {box}))")
    return [", ".join(row) for row in drawn[1:] if row]


def point(selector, across=0.5, down=10):
    box = browser.evaluate(
        f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()"
    )
    return box["x"] + across * box["width"], box["y"] + down


def frame_at(depth, across):
    return point("#flame", across, browser.evaluate(f"({depth} + 0.5) * FRAME_HEIGHT"))


def moment(share):
    """The timeline gets its final width a frame after it is first drawn."""
    while on_page("page.timeline.surface.width != byId('timeline').clientWidth"):
        browser.evaluate("new Promise(requestAnimationFrame)")
    x, y = point("#timeline", 0)
    return x + on_page(f"page.timeline.xOf({share} * page.profile.time.ticks)"), y


def choose(id, label):
    browser.evaluate(
        f"byId('{id}').selectedIndex = [...byId('{id}').options]"
        f".findIndex((option) => option.text.startsWith('{label}'));"
        f"byId('{id}').dispatchEvent(new Event('change'))"
    )


def go_back():
    browser.evaluate("new Promise((done) => { onpopstate = () => done(); history.back(); })")


WHOLE = ["main 100", "parse 50, walk 50", "hash 20, walk 50", "mix 20, hash 50", "mix 50"]


class Case(unittest.TestCase):
    def tearDown(self):
        self.assertEqual(browser.errors, [])
        fetched = [url for url in browser.requests if not url.startswith("data:")]
        self.assertEqual(len(fetched), 1, "only the page itself")


@unless_sanitized
class KnownProfile(Case):
    def setUp(self):
        browser.open(known_page())

    def test_totals_count_recursion_once(self):
        self.assertEqual(frames(), WHOLE)
        browser.press("2")
        expected = {
            "main": ("", "100.00%"),
            "walk": ("", "50.00%"),
            "parse": ("30.00%", "50.00%"),
            "hash": ("", "70.00%"),
            "mix (inlined)": ("70.00%", "70.00%"),
        }
        self.assertEqual(totals(), expected)
        browser.press("n")
        self.assertEqual(totals()["hash"], ("70.00%", "70.00%"))
        self.assertNotIn("mix (inlined)", totals())

    def test_zoom_survives_reloading_and_the_back_button_undoes_it(self):
        browser.mouse("Moved", frame_at(2, 0.25), "none")
        self.assertRegex(text("tooltip"), "^parse.*50.00% · 50 samples")
        browser.click(frame_at(2, 0.25))
        zoomed = ["main 100", "parse 100", "hash 40", "mix 40"]
        self.assertEqual(frames(), zoomed)
        fragment = browser.evaluate("location.hash.slice(1)")
        go_back()
        self.assertEqual(frames(), WHOLE)
        browser.open(known_page(), fragment)
        self.assertEqual(frames(), zoomed)

    def test_search_gives_the_matched_share(self):
        for query, share in {"WALK": "50", "/^(hash|parse)$/": "100", "a.k": "0"}.items():
            browser.press("Escape", "/", *query)
            self.assertEqual(text("matched"), f"{share}.00% matched")
        browser.press("Escape", "/", *"par", "Enter", "2")
        self.assertEqual(list(totals()), ["parse"])

    def test_inversion_and_folding(self):
        browser.press("i")
        self.assertEqual(frames()[:2], ["mix 70, parse 30", "hash 70, main 30"])
        browser.press("n")
        self.assertEqual(frames()[:2], ["hash 70, parse 30", "walk 50, parse 20, main 30"])
        browser.press("i")
        self.assertEqual(frames()[2:], ["hash 20, walk 50", "hash 50"])

    def test_dragging_narrows_every_view(self):
        browser.drag(moment(79.5 / 99), moment(49.5 / 99))
        self.assertRegex(text("selected"), "^30 samples")
        self.assertEqual(frames(), ["main 100", "parse 100"])
        browser.press("2")
        self.assertEqual(totals(), {"main": ("", "100.00%"), "parse": ("100.00%", "100.00%")})
        browser.press("3")
        self.assertEqual(rows("lines"), [["100.00%", "30", "page.c:16", "parse"]])
        browser.press("Escape")
        self.assertRegex(text("selected"), "^100 samples")

    def test_filters(self):
        choose("thread", "helper")
        self.assertEqual(frames(), ["main 100", "parse 100", "hash 100", "mix 100"])
        choose("event", "page-faults")
        self.assertEqual(
            browser.evaluate("document.querySelector('main').innerText"), text("empty")
        )
        choose("process", "boss")
        self.assertEqual(frames(), ["parse 100"])

    def test_sorting_and_neighbours(self):
        browser.press("2")
        browser.click(point("#functions th.name"))
        self.assertEqual(list(totals()), sorted(totals()))
        self.assertEqual(rows("callers"), [["50.00%", "walk"], ["20.00%", "parse"]])
        browser.click(point("#callers tbody tr"))
        self.assertEqual(text("function-name"), "walk")
        self.assertCountEqual(rows("callees"), [["50.00%", "walk"], ["50.00%", "hash"]])
        browser.click(point("#functions th.name"))
        self.assertEqual(list(totals()), sorted(totals(), reverse=True))

    def test_keyboard(self):
        browser.press("ArrowDown", "ArrowDown", "ArrowRight", "Enter")
        self.assertEqual(frames()[:3], ["main 100", "walk 100", "walk 100"])
        browser.press("f")
        self.assertEqual(text("function-name"), "walk")
        browser.press("Home", "ArrowDown")
        self.assertEqual(text("function-name"), "parse")
        browser.press("1", "Backspace")
        self.assertEqual(frames(), WHOLE)

        browser.evaluate("byId('timeline').focus()")
        browser.press("ArrowDown", "ArrowDown")
        self.assertRegex(text("selected"), "^20 samples")
        browser.press("ArrowLeft", modifiers=chromium.SHIFT)
        self.assertRegex(text("selected"), "^18 samples")

        background = "getComputedStyle(document.body).backgroundColor"
        before = browser.evaluate(background)
        browser.press("t", "?")
        self.assertNotEqual(browser.evaluate(background), before)
        self.assertTrue(browser.evaluate("byId('help').open"))

    def test_source_text(self):
        browser.press("3")
        self.assertIn("</script><img src=mix>", {r[0]: r[2] for r in rows("source")}["70.00%"])

    def test_a_fragment_of_nonsense_is_ignored(self):
        browser.open(known_page(), "view=x&zoom=9e9.x&thread=99&event=-1&from=1e99&to=x&%=%")
        self.assertEqual(frames(), WHOLE)


class Names(Case):
    def test_names_stay_text(self):
        names = {"parse": b"</script><img src=x>", "walk": b"\"'&amp;<!--\xff"}
        binary = support.new_folder() / "<b>'\""
        renames = [b"--redefine-sym=%s=%s" % (old.encode(), new) for old, new in names.items()]
        support.run("objcopy", "--strip-debug", *renames, program(), binary)
        browser.open(view(recording(PHASES, binary, {7: b"<img src=y>\xfe", 8: b'</script>"'})))
        browser.mouse("Moved", frame_at(2, 0.75), "none")
        self.assertIn("</script><img src=x>", text("tooltip"))
        browser.press("2")
        self.assertEqual(
            set(totals()), {"main", "hash", "</script><img src=x>", "\"'&amp;<!--\\xff"}
        )
        self.assertEqual(text("thread"), 'All<img src=y>\\xfe 7</script>" 8')
        self.assertEqual(browser.evaluate("document.querySelectorAll('img, td *').length"), 0)


@unless_sanitized
class OtherProfiles(Case):
    def test_empty(self):
        browser.open(view(recording([])))
        browser.press("i", "2", "/", "a")
        self.assertEqual(text("empty"), "The recording has no samples.")

    def test_thousands_of_threads_and_frames_in_a_narrow_window(self):
        phases = [(tid, "main", 1) for tid in range(10, 2010)]
        page = view(recording([*phases, (7, "main " + "walk " * 5000 + "parse", 20)]))
        browser.resize(400, 700)
        self.addCleanup(browser.resize, 1280, 800)
        browser.open(page)
        self.assertLessEqual(browser.evaluate("document.documentElement.scrollWidth"), 400)
        choose("thread", "boss")
        browser.press("End")
        self.assertEqual(frames(), ["main 100", *["walk 100"] * 5000, "parse 100"])

    def test_simulated_memory_accesses(self):
        sources = [accesses.L1] * 3 + [accesses.RAM]
        loads = [accesses.access(0x1000, accesses.HEAP, accesses.LOAD | s, 10) for s in sources]
        browser.open(view(save(accesses.file(loads))), "view=memory")
        expected = [["75.00%", "3", "10"], ["25.00%", "1", "10"]]
        self.assertCountEqual([row[1:4] for row in rows("memory0")], expected)

    def test_simulated_contended_lines(self):
        stores = [
            accesses.access(0x1000, accesses.HEAP + 8 * n, accesses.STORE | accesses.L1, tid=7 + n)
            for n in (0, 0, 0, 1, 1)
        ]
        browser.open(view(save(accesses.file(stores))), "view=memory")
        last = browser.evaluate("[...document.querySelectorAll('[id^=memory]')].pop().id")
        line = hex(accesses.HEAP)
        expected = [[line, "0", "3", "3", "0", "false"], [line, "8", "2", "2", "0", "false"]]
        self.assertCountEqual([row[:6] for row in rows(last)], expected)

    def test_nameless_code_tells_its_module_and_kind(self):
        browser.open(view(wall_time.recording([(1, "main libc kernel", 1)], [wall_time.CLOCK])))
        names = ["main", "[unknown] in libc.so.6", "[unknown] in [kernel.kallsyms]"]
        self.assertEqual(frames(), [f"{name} 100" for name in names])
        leaf = "page.views.get('flame').boxes[3][0].frame.id"
        self.assertEqual(on_page(f"moduleOf(page.profile, {leaf}).kind"), "kernel")

    def test_waiting_time(self):
        def shares():
            return {row[5]: row[:5] for row in rows("functions")}

        browser.open(view(wall_time.recording(wall_time.turns(1))), "view=functions")
        self.assertEqual(shares()["walk"], ["60.00%", "60.00%", "", "60.00%", ""])
        self.assertEqual(shares()["main"], ["", "100.00%", "20.00%", "60.00%", "20.00%"])
        choose("state", "Preempted")
        self.assertEqual(shares()["parse"][0], "100.00%")
        self.assertNotIn("walk", shares())

    def test_weights_may_need_more_bits_than_the_steps_between_them(self):
        waits = [
            (wall_time.BLOCKED, "main parse", 3 * 10**9),
            (wall_time.BLOCKED, "main walk", 6 * 10**9),
        ]
        browser.open(view(wall_time.recording(waits)))
        self.assertEqual(frames()[:2], ["main 100", "parse 33, walk 67"])

    def test_a_time_within_a_wait_takes_a_part_of_it(self):
        page = view(wall_time.recording(wall_time.turns(1)))
        browser.open(page)
        start, end = (on_page(f"Math.round({ms}e6 / page.profile.time.tick)") for ms in (29, 69))
        on_page(f"page.state.go({{ from: {start}, to: {end} }})")
        self.assertIn("40 ms · 75.00% blocked, 25.00% preempted", text("selected"))

    def test_simulated_exceptions(self):
        trace = etm.Recording()
        etm.page_fault_loop(trace.start(0, "page_fault_loop"), 5)
        page = support.new_folder() / "page.html"
        support.sonde("view", "--no-open", "-o", page, *trace.save())
        browser.open(page, "view=exceptions")
        self.assertIn(["5", "5"], [row[1:3] for row in rows("exceptions0")])

    def test_difference(self):
        before = recording([(7, "main parse", 50), (7, "main walk", 50)])
        after = recording([(7, "main parse", 200)])
        page = support.new_folder() / "page.html"
        support.sonde("diff", "-f", "-o", page, before, after)
        browser.open(page)
        self.assertEqual(frames(), ["main 100", "parse 75, walk 25"])
        header = text("comparison")
        self.assertIn(f"{before} · cpu-clock: 100 samples", header)
        self.assertIn(f"{after} · cpu-clock: 200 samples", header)
        self.assertRegex(header, r"Verdict.*changed beyond noise.*Whole\+100.0%, a real change")
        browser.press("2")
        changes = {row[4]: row[0] for row in rows("functions")}
        self.assertEqual(changes, {"parse": "+50.00%", "main": "0.00%", "walk": "−50.00%"})

    def test_code_beside_a_mended_hot_spot_has_not_grown(self):
        before = recording([(7, "main parse", 100), (7, "main walk", 900)])
        page = support.new_folder() / "page.html"
        support.sonde("diff", "-f", "-o", page, before, recording([(7, "main parse", 100)]))
        browser.open(page)
        browser.press("2")
        changes = {row[4]: row[0] for row in rows("functions")}
        self.assertEqual(changes, {"parse": "0.00%", "main": "0.00%", "walk": "−90.00%"})
