"""doctor's checks of PEBS, IBS and SPE, on simulated PMUs."""

import ctypes
import re

import recording
import simulated
from test_doctor import DOCTOR, Case, parse

ADDR_NO_RANDOMIZE = 0x40000


def fix_addresses():
    ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE)


def doctor(machine, *names, **options):
    result = simulated.sonde(machine, *DOCTOR, *names, preexec_fn=fix_addresses, **options)
    return parse(result.stdout)


class Simulated(Case):
    def setUp(self):
        recording.require_paranoid(1)

    def test_pebs_wakes_on_time(self):
        for machine in ["skylake", "alder-lake"]:
            self.expect(doctor(machine, "pebs_wakeup"), ["pebs_wakeup"], "ok")

    def test_pebs_that_batches_fails(self):
        checks = doctor("skylake", "pebs_wakeup", simulate=["ignores_wakeups"])
        self.expect(checks, ["pebs_wakeup"], "failed", "lets PEBS batch")

    def test_loads_must_have_the_true_address(self):
        """The simulated hardware reports the address that it is told to: at first, a wrong one."""
        for machine, name in [("zen3", "ibs"), ("zen4", "ibs"), ("neoverse", "spe")]:
            checks = doctor(machine, name)
            self.expect(checks, [name], "failed", " 0 being a loop's load")
            address = re.search("from (0x[0-9a-f]+)", checks[name]["detail"])[1]
            checks = doctor(machine, name, env={"SIMULATED_DATA": address})
            if address not in checks[name]["detail"]:
                self.skipTest("addresses cannot be kept from changing here")
            self.expect(checks, [name], "ok")

    def test_what_is_missing_is_named(self):
        self.expect(doctor("skylake", "ibs", "spe"), ["ibs", "spe"], "unavailable", "is a part of")
        self.expect(doctor("zen4", "pebs_wakeup"), ["pebs_wakeup"], "unavailable", "Intel")
        self.assertNotIn("load_filter", doctor("skylake", "spe")["spe"]["detail"])
