"""Version 2 of the policy interface, and the examples that use it."""

import fixtures
from fixtures import example
from harness import SOURCE

(LOGS, DROPS_ALL, DROPS_AGING, ENDS_BATCHES, DEFERS_UNMAPS, DEFERS_UNTIL_REUSE, CHARGES_FAULTS,
 FLUSHES_AT_FAULTS, BY_CHANCE, DEFERS_UNTIL_WRITE_FAULT) = range(10)
DONTNEED, MPROTECT, RECLAIM, AGING, MIGRATION, BATCH_DEBT = 1, 3, 10, 11, 12, 15
READ, WRITE, DIRTY, ACCESSED = 1, 2, 4, 8
ALL = READ | WRITE | DIRTY | ACCESSED
MACHINES = ("x86-64", "riscv64-sbi", "arm64", "ppc64-radix")

# Eight clean, read-only pages, as they are when they come back from swap.
READ_ONLY = """\
spawn 2 spin
mmap a 8 private
touch a 0 8 write
mprotect a 0 8 r
pageout a 0 8
touch a 0 8 read
"""

# In Linux 6.1 a page that is read back from swap is read-only, though its mapping allows stores.
OUTDATED_COPY = """\
mmap a 1 private
touch a 0 1 write
pageout a 0 1
touch a 0 1 read
threads 1 on 1
  touch a 0 1 read
  post cached
  compute 400us
  touch a 0 1 read
end
wait cached
pageout a 0 1
touch a 0 1 write
join
"""

# Few of the pages of the workload `random` are clean and read-only; here many are.
READ_MOSTLY = """\
mmap a 24 private
touch a 0 24 write
pageout a 0 24
memory_limit 16
threads 4 on thread
  repeat 60
    let call = random(0, 12)
    let first = random(0, 20)
    if call < 6
      touch a first 4 read
    else if call == 6
      touch a first 1 write try
    else if call < 9
      pageout a first 4
    else if call < 11
      migrate a first 4
    else if call == 11
      mprotect a first 4 r
    else
      mprotect a first 4 rw
    end
  end
end
join
"""

THRASH = """\
memory_limit 64
mmap a 128 private
touch a 0 128 write
mprotect a 0 128 r
measure_begin
repeat 3
  touch a 0 128 read
end
measure_end
"""


class Hooks(fixtures.PolicyCase):
    source = "hooks.c"

    def using(self, argument, machine="riscv64-ipi", policy=None):
        return [f"--load-policy={policy or self.policy}", "--set=kernel.flush_policy=hooks",
                f"--set=kernel.flush_policy_argument={argument}", f"--machine=qemu-{machine}"]

    def log(self, kind, trace):
        lines = self.mmusim("run", self.write("t.trace", trace), *self.using(LOGS)).stderr
        return [tuple(map(int, line.split()[1:])) for line in lines.splitlines()
                if line.startswith(kind + " ")]

    def after_read_only(self, lines, *options):
        trace = self.write("t.trace", f"{READ_ONLY}measure_begin\n{lines}\nmeasure_end\n")
        return self.metrics(trace, *options)

    def test_a_flush_tells_its_cause_and_rights(self):
        flushes = self.log("flush", "mmap a 2 private\ntouch a 0 2 write\nmprotect a 0 2 r\n"
                           "dontneed a 0 1\nmigrate a 1 1\n")
        self.assertEqual(flushes[:3], [(MPROTECT, ALL, ALL - WRITE, 0, 1),
                                       (DONTNEED, ALL - WRITE, 0, 0, 1),
                                       (MIGRATION, ALL - WRITE, 0, 1, 0)])

    def test_state_belongs_to_an_address_space_and_to_its_cpus(self):
        switches = self.log("switch", "pin 1\npin 0\nprocesses 1 on 1\n  compute 1us\nend\n"
                            "compute 1ms\n")
        self.assertEqual(switches[:4], [(1, 0, 1, 1), (1, 1, 2, 1), (1, 0, 3, 2), (2, 1, 1, 1)])

    def test_every_fault_is_told(self):
        self.assertEqual(self.log("fault", "mmap a 1 private\ntouch a 0 1 write\n"
                                  "mmap b 1 private r\ntouch b 0 1 read\ntouch b 0 1 write try\n"),
                         [(1, 1), (0, 0), (1, 0)])

    def test_a_hook_can_take_time_and_flush_locally(self):
        trace = self.write("t.trace", "spawn 1 spin\nmmap a 4 private\nmeasure_begin\n"
                           "touch a 0 4 write\nmeasure_end\n")
        plain, charged = (self.metrics(trace, *self.using(argument))["time_ns"]
                          for argument in (DROPS_AGING, CHARGES_FAULTS))
        self.assertAlmostEqual(charged - plain, 4000, delta=1)
        for machine in MACHINES:
            metrics = self.metrics(trace, *self.using(FLUSHES_AT_FAULTS, machine))
            self.assertEqual([metrics[name] for name in
                              ("policy.requested", "local_flushes", "shootdowns")], [4, 4, 0])

    def test_a_batched_flush_can_be_done_at_once(self):
        metrics = self.after_read_only("migrate a 0 8", *self.using(ENDS_BATCHES))
        self.assertEqual((metrics["batch.deferred"], metrics["sfence.all"]), (0, 0))
        self.assertEqual(metrics["shootdowns"], 8)

    def test_the_flush_of_accessed_bits_can_be_dropped(self):
        trace = self.write("t.trace", THRASH)
        kept, dropped = (self.metrics(trace, *self.using(argument, "arm64"))
                         for argument in (CHARGES_FAULTS, DROPS_AGING))
        self.assertGreater(dropped["policy.dropped"], 128)
        self.assertLess(dropped["tlbi.vale1is"], kept["tlbi.vale1is"] - 128)

    def test_a_dropped_flush_is_in_the_story(self):
        trace = self.write("t.trace", fixtures.RACY_TRACE)
        self.assertIn("drops the flush, as the policy says",
                      self.mmusim("race", trace, *self.using(DROPS_ALL), status=1).stdout)

    def test_a_deferred_unmap_waits_for_the_reuse_of_its_frames(self):
        lines = "pageout a 0 8\nmmap b 1 private\ntouch b 0 1 write"
        for argument, flushes in [(DEFERS_UNMAPS, 0), (DEFERS_UNTIL_REUSE, 1)]:
            metrics = self.after_read_only(lines, "--set=kernel.pageout_clears_young=false",
                                           *self.using(argument))
            self.assertEqual([metrics["policy.deferred"], metrics["policy.requested"],
                              metrics["shootdowns"] - metrics["batch.debt"]], [8, flushes, flushes])

    def test_a_read_of_an_outdated_copy_is_a_violation(self):
        trace = self.write("t.trace", OUTDATED_COPY)
        options = ["--kernel=linux-6.1", "--set=kernel.pageout_clears_young=false"]
        (run,) = self.runs(trace, *options, *self.using(DEFERS_UNMAPS, "riscv64-sbi"),
                           status=1)
        self.assertEqual([violation["kind"] for violation in run["violations"]],
                         ["late-revocation"])
        self.mmusim("race", trace, *options, "--machine=qemu-riscv64-sbi", "--schedules=200",
                    example("luf"), "--set=kernel.flush_policy=luf")

    def test_the_suite_finds_a_deferred_unmap_that_outlasts_a_store(self):
        # On x86 a read from swap leaves the page writable, so its store takes no fault.
        for argument, machine in [*((DEFERS_UNMAPS, machine) for machine in MACHINES),
                                  (DEFERS_UNTIL_WRITE_FAULT, "x86-64")]:
            self.assertIn("late-revocation",
                          self.mmusim("race", *self.using(argument, machine), status=1).stdout)

    def test_no_deferral_or_request_lets_a_frame_go_early(self):
        policy = self.compile("late", "-DACCEPTS_LATE")
        for machine in MACHINES:
            options = self.using(BY_CHANCE, machine, policy)
            self.mmusim("race", "--workload=random", "--schedules=20", *options)
            self.mmusim("run", self.write("t.trace", THRASH), *options)

    def test_too_much_state_is_refused(self):
        policy = self.compile("large", "-DDATA_SIZE=4097")
        self.refused(["run", "drop.trace", *self.using(LOGS, policy=policy)], "4096 at most")

    def variants(self, name, *options):
        runs = self.runs(SOURCE / "examples" / f"{name}.yaml", example(name), *options)
        return [run["metrics"] for run in runs]

    def test_local_tlbis_end_when_a_process_moves(self):
        options = ["--machine=qemu-arm64", "--set=machine.cpus=4", "--set=workload.rounds=5"]
        linux, local = self.variants("local-tlbi", *options)
        self.assertEqual(linux["tlbi.vale1is"] - local["tlbi.vale1is"], 4 * 5 * 16)
        self.assertEqual(local["tlbi.local"], 4 * 5 * 16)
        _, moved = self.variants("local-tlbi", *options, "--set=workload.moves=true")
        self.assertEqual(moved["tlbi.local"], 0)

    def test_a_search_counts_local_tlbis_as_the_policy_acting(self):
        trace = self.write("t.trace", "mmap a 2 private\ntouch a 0 2 write\ndontneed a 0 1\n"
                           "spawn 1 spin\ndontneed a 1 1\n")
        for machine, acted in ("arm64", 1), ("riscv64-ipi", 0):
            report = self.mmusim("race", trace, f"--machine=qemu-{machine}", "--schedules=1",
                                 example("local-tlbi"), "--set=kernel.flush_policy=local-tlbi")
            self.assertRegex(report.stdout, rf"\nMADV_DONTNEED +2 +{acted} ")

    def test_sleeping_harts_flush_when_they_wake(self):
        linux, deferred = self.variants("flush-at-switch", "--set=workload.rounds=100")
        self.assertEqual(linux["ipis"], 100 * 15)
        self.assertLess(deferred["ipis"], 100)
        self.assertGreater(deferred["policy.requested"], 0)

    def test_luf_is_safe_where_it_acts(self):
        for machine in MACHINES:
            options = [self.write("t.trace", READ_MOSTLY), f"--machine=qemu-{machine}",
                       "--kernel=linux-6.1", example("luf"), "--set=kernel.flush_policy=luf"]
            self.assertGreater(self.metrics(*options)["policy.deferred"], 20)
            self.mmusim("race", "--schedules=50", *options)

    def test_luf_saves_shootdowns_and_reclaims_no_more(self):
        # With more readers, one often meets the limit while another's flush is freeing frames.
        for options in [], ["--set=machine.cpus=8", "--set=workload.pages=2048"]:
            linux, luf = self.variants("luf", *options)
            self.assertLess(luf["shootdowns"], linux["shootdowns"] / 2)
            self.assertLess(luf["vmstat.pswpin"], linux["vmstat.pswpin"] * 1.1)
