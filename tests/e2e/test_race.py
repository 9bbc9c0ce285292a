"""mmusim race: the historical bugs, their stories and their replays."""

import json
import shlex

import harness

# For each bug: its guard, the harm that it can do, and why its flush did not help.
BUGS = {
    "batched-reclaim": ("batched_pending", {"late-revocation"}, "leaves the flush to its batch"),
    "writeout": ("flush_before_writeout", {"lost-store"}, "leaves the flush to its batch"),
    "parallel-dontneed": ("nested_gather", {"late-revocation"}, "too late"),
    "mremap-truncate": ("mremap_flush_locked", {"freed-frame"}, "too late"),
    "unmap-writeback": ("zap_dirty_locked", {"lost-store"}, "too late"),
    "pfnmap-truncate": ("pfnmap_flush", {"freed-frame"}, "too late"),
    "riscv-mask": ("keep_mask_with_asids", {"freed-frame", "freed-table"}, "not in the mask"),
    "lazy-freed-tables": ("lazy_freed_tables", {"freed-table"}, "which is lazy"),
    "power-trim": ("trim_own_bit_only", {"freed-frame", "freed-table"}, "not in the mask"),
    "asid-rollover": ("reserve_active_asids", {"freed-frame", "freed-table"}, "the old ASID"),
    "foreign-tlbi": ("pending_by_tlbi", {"late-revocation"}, "stays in flight"),
    "moved-reclaimer": ("switch_barrier", {"freed-frame"}, "moves to another CPU"),
    "early-rmap": ("delayed_rmap", {"lost-store"}, "too late"),
    "madvise-split": ("pending_after_split", {"late-revocation"}, "stays in flight"),
    "table-address": ("reclaimed_table_start", {"freed-table"}, "frees the table"),
    "cow-during-zap": ("cow_during_zap", {"late-revocation"}, "too late"),
    "mid-switch": ("switching_cpus", {"late-revocation"}, "which was switching"),
    "riscv-tables": ("freed_tables_fence", {"freed-table"}, "keeps the entry"),
    "rcu-tables": ("rcu_table_free", {"freed-table"}, "whose walk it has not waited for"),
    "collapse-walker": ("collapse_sync", {"freed-table"}, "whose walk it has not waited for"),
    "unshare-flush": ("unshare_flush", {"late-revocation"}, "as if the access were gone"),
    "unshare-walker": ("unshare_sync", {"freed-table"}, "whose walk it has not waited for"),
}

# The reader trusts that the main thread has mapped the region by then.
TRUSTING = "threads 1 on 1\ncompute 30us\ntouch a 0 1 read\nend\nmmap a 1 private\n"

MOVING = """\
mmap a 2MiB private
touch a 0 2 write
threads 1 on 1
  touch a 0 1 read
  wait refilled
  compute 1us * random(0, 20)
  touch a 1 1 read try
end
compute 50us
dontneed a 1 1
touch a 1 1 write
post refilled
mremap a
join
"""

COLLAPSING = """\
mmap a 4MiB private
touch a 0 2MiB write
threads 1 on 1
  repeat 20
    dontneed a 0 256
    touch a 0 256 write
  end
end
pin 0
compute 1ms
madvise a 0 2MiB collapse try
join
"""


class Race(harness.Case):
    def race(self, *arguments, status):
        done = self.mmusim("race", *arguments, "--format=json", status=status)
        (run,) = json.loads(done.stdout)["runs"]
        return run

    def test_each_bug_is_found_told_and_replayed_and_its_fix_holds(self):
        for bug, (guard, kinds, reason) in BUGS.items():
            with self.subTest(bug):
                run = self.race(f"race-{bug}", "--variant=broken", status=1)
                self.assertIn(run["violations"][0]["kind"], kinds)

                story = run["race"]["story"]
                text = "\n".join(row["text"] for row in story)
                self.assertLessEqual(len(story), 16)
                self.assertRegex(text, "(?s)(caches|enters).*(clears|invalid|unlinks|protects)"
                                       ".*(READS|WRITES|WALK)")
                self.assertIn(f"kernel.guards.{guard}", text)
                self.assertIn(reason, text)
                times = [row["time_ns"] for row in story]
                self.assertEqual(times, sorted(times))

                (again,) = self.runs(*shlex.split(run["race"]["replay"])[2:], status=1)
                self.assertEqual(again["violations"], run["violations"])
                self.assertIn('"VIOLATION"', self.read("race-timeline.json"))

                schedules = max(10 * run["race"]["schedules"], 50)
                fixed = self.race(f"race-{bug}", "--variant=fixed", "--schedules", schedules,
                                  status=0)
                self.assertEqual((fixed["race"]["schedules"], fixed["race"]["abandoned"]),
                                 (schedules, 0))

    def test_a_guard_is_on_where_that_linux_has_it(self):
        for version, lacks in (("6.1", {"delayed_rmap", "pending_after_split", "cow_during_zap"}),
                               ("6.12", set()), ("7.3", {"cow_during_zap"})):
            (run,) = self.runs("mprotect-loop", f"--kernel=linux-{version}")
            guards = run["config"]["kernel"]["guards"]
            self.assertEqual({name for name, on in guards.items() if not on}, lacks)

    def test_a_race_of_linux_itself_is_named_by_its_guard(self):
        guard = "kernel.guards.cow_during_zap"
        options = ["--workload=race-cow-during-zap", "--machine=qemu-x86-64", "--kernel=linux-7.3",
                   "--schedules=200"]
        race = self.race(*options, status=1)["race"]
        self.assertEqual(race["known_race"], guard)
        self.assertIn(f"known race of Linux itself; try --set {guard}=true",
                      self.mmusim(*shlex.split(race["replay"])[1:], status=1).stdout)
        self.assertIn(f"Known race of Linux 7.3 itself: it lacks {guard}",
                      self.mmusim("race", *options, status=1).stdout)
        self.race(*options, f"--set={guard}=true", status=0)
        off = self.race(*options, f"--set={guard}=false", status=1)
        self.assertNotIn("known_race", off["race"])
        self.mmusim("run", *options[:-1], f"--set={guard}=false", "-o", "off.json")
        self.assertNotIn("known_race", self.race("off.json", options[-1], status=1)["race"])

    def test_a_barrier_does_not_wait_for_what_the_thread_sent_from_another_cpu(self):
        slow = ["race-moved-reclaimer", "--seed=29880491", "--set=run.schedule=t1@9m1+1us",
                "--set=machine.cost.broadcast_latency=40us"]
        (run,) = self.runs(*slow, "--variant=broken", status=1)
        self.assertEqual(run["violations"][0]["kind"], "freed-frame")
        self.runs(*slow, "--variant=fixed")

    def test_a_late_broadcast_is_no_thread_s_doing(self):
        race = self.race("race-foreign-tlbi", "--variant=broken", status=1)["race"]
        last = race["story"][-1]
        self.assertEqual((last["text"], last["thread"]),
                         ("gets the broadcast that removes the entry, too late", 0))

    def test_the_random_workload_finds_bugs_that_it_was_not_written_for(self):
        for bug in ("writeout", "lazy-freed-tables", "riscv-mask", "parallel-dontneed"):
            with self.subTest(bug):
                self.race(f"race-{bug}", "--variant=broken", "--workload=random",
                          "--set=workload.rounds=15", status=1)

    def test_the_random_workload_is_clean_with_every_guard_on(self):
        for machine in ("x86-64", "riscv64-sbi", "riscv64-ipi", "arm64", "ppc64-radix"):
            with self.subTest(machine):
                self.race("--workload=random", f"--machine=qemu-{machine}", "--schedules=20",
                          status=0)

    def test_a_walk_into_a_table_that_mremap_is_moving_is_legal(self):
        # The page gets a frame that was freed after CPU 1 had cached the pointer to its table.
        self.mmusim("race", "--machine=qemu-arm64", "--schedules=200",
                    self.write("t.trace", MOVING))

    def test_a_walk_into_a_table_that_a_collapse_has_yet_to_flush_is_legal(self):
        self.mmusim("race", "--machine=graviton3", "--kernel=linux-7.3", "--schedules=500",
                    self.write("t.trace", COLLAPSING))

    def test_jobs_change_nothing(self):
        one, three = (self.mmusim("race", "race-mremap-truncate", "--schedules=300", "-j", jobs,
                                  status=1).stdout for jobs in (1, 3))
        self.assertEqual(one, three)
        self.assertIn("no violation in 300 schedules", one)
        self.assertIn("no proof", one)

    def test_the_schedule_is_shrunk_until_every_hold_is_needed(self):
        config = self.race("race-pfnmap-truncate", "--variant=broken", status=1)["config"]
        holds = config["run"]["schedule"].split(",")
        self.assertLessEqual(len(holds), 5)
        for hold in holds:
            rest = ",".join(other for other in holds if other != hold) or "none"
            self.mmusim("run", "race-pfnmap-truncate", "--variant=broken", "--seed", config["seed"],
                        f"--set=run.schedule={rest}")

    def test_a_saved_result_replays_and_is_told_again(self):
        self.mmusim("race", "race-mremap-truncate", "--variant=broken", "-o", "r.json", status=1)
        (saved,) = json.loads(self.read("r.json"))["runs"]
        self.assertEqual(self.runs("r.json", status=1)[0]["violations"], saved["violations"])
        again = self.race("r.json", status=1)["race"]
        self.assertEqual((again["schedules"], again["story"]), (1, saved["race"]["story"]))

    def test_the_replay_quotes_what_the_shell_would_read(self):
        name = self.write("my $trace's.trace", "if random(0, 3) == 2\nwait never\nend\n")
        run = self.race(name, "--seed=3", "--set", "machine.cpus=2", status=1)
        self.assertIn("waits for a post to never", run["deadlock"])
        (again,) = self.runs(*shlex.split(run["race"]["replay"])[2:], status=1)
        self.assertEqual(again["config"], run["config"])

    def test_a_trace_with_a_race_of_its_own_is_not_a_finding(self):
        done = self.mmusim("race", self.write("t.trace", TRUSTING), "--schedules=200")
        self.assertRegex(done.stdout, r"went wrong in \d+ other schedules.*\n  t.trace:3: ")

    def test_a_long_run_is_searched_in_part_and_checked_to_its_end(self):
        long = "repeat 100_001\nop\nend\n"
        run = self.race(self.write("t.trace", long), "--schedules=2", status=0)
        self.assertEqual((run["race"]["steps_searched"], run["metrics"]["ops"]), (100000, 100001))
        whole = self.race("t.trace", "--schedules=2", "--set=run.max_events=0", status=0)
        self.assertNotIn("steps_searched", whole["race"])
        self.assertIn("deadlock", self.race(self.write("t.trace", long + "wait never\n"), status=1))

    def test_csv(self):
        done = self.mmusim("race", "race-writeout", "--schedules=20", "--format=csv", status=1)
        self.assertRegex(done.stdout, r"\nfixed,ok,,20,0,\d+,,\s+broken,violation,lost-store,")

    def test_bad_input(self):
        self.refused(["race", "race-writeout", "--schedules=0"], "--schedules", "out of range")
        self.refused(["race", self.write("t.trace", "mmap a 1 private r\ntouch a 0 1 write\n")],
                     "t.trace:2", "SIGSEGV")
        self.refused(["run", "race-writeout", "--set=run.schedule=soon"], "run.schedule", "'soon'")
