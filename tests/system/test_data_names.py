"""The variables and mappings of data addresses, on real page faults."""

import perfdata
import support

FAULTS = ("-e", "page-faults:u", "-c", "1", "-d")
FIELDS = ("-G", "-F", "addr,ip,sym,symoff,dso")


def names(program, path):
    """Maps each address to its symbol and its mapping."""
    text = support.run(program, "script", "-i", path, *FIELDS, **perfdata.own_home()).stdout
    starts = (line.strip().split(")  ")[0].split(" ", 1) for line in text.splitlines())
    return {int(address, 16): tuple(rest.split(" (", 1)) for address, rest in starts}


def touched(output):
    return {what: int(address, 16) for what, address, _ in map(str.split, output.splitlines())}


class DataNames(support.TestCase):
    def check(self, *flags):
        program = support.build("variables.cc", *flags)
        result = support.record(*FAULTS, "--", program)
        found = names(support.SONDE, result.path)
        self.assertEqual(
            {what: found[address] for what, address in touched(result.stdout).items()},
            {
                "zeroed": ("store::zeroed+0x80000", str(program)),
                "filled": ("store::filled+0x80000", str(program)),
                "constant": ("store::constant+0x80000", str(program)),
                "private": ("[unknown]", "//anon"),
                "shared": ("[unknown]", "/dev/zero (deleted)"),
                "local": ("[unknown]", "[stack]"),
            },
        )

    def test_a_pie(self):
        self.check()

    def test_constants_among_code_and_no_build_id(self):
        self.check("-no-pie", "-Wl,-z,noseparate-code,--build-id=none")

    def test_lld(self):
        self.check("-fuse-ld=lld")

    def test_perf_agrees_but_for_what_lies_beyond_the_file(self):
        perf = support.newest_perf((7, 0))
        path, program = self.scratch / "perf.data", support.build("variables.cc")
        command = [perf, "record", *FAULTS, "-o", path, program]
        places = touched(support.run(*command, **perfdata.own_home()).stdout)
        ours, theirs = names(support.SONDE, path), names(perf, path)
        self.assertEqual(ours[places.pop("zeroed")][0], "store::zeroed+0x80000")
        for what, address in places.items():
            self.assertEqual(ours[address], theirs[address], what)

    def test_a_program_that_was_replaced_lends_no_names(self):
        program = self.scratch / "program"
        program.write_bytes(support.build("variables.cc").read_bytes())
        program.chmod(0o755)
        result = support.record(*FAULTS, "--", program)
        program.write_bytes(support.build("variables.cc", "-fuse-ld=lld").read_bytes())
        found, places = names(support.SONDE, result.path), touched(result.stdout)
        self.assertEqual(found[places["filled"]], ("[unknown]", str(program)))
        self.assertEqual(found[places["zeroed"]][0], "[unknown]")
