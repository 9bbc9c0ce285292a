"""A recording holds no TLB misses, so no command may claim to know what more TLB reach saves."""

import json

from harness import Case

CANNOT_TELL = "cannot tell"
CARRIED = "carried unchanged"
HUGE = "{kernel.thp: always}"


def recording(cycles=2_000_000_000, misses=None, size="8MiB", option="", then="", thp="madvise"):
    counted = "" if misses is None else f" misses {misses}"
    return (f"recorded {cycles}cycles{counted}\ndefault kernel.thp = {thp}\n"
            f"mmap table {size} private rw{option}\ntouch table 0KiB {size} write\n{then}"
            f"compute {cycles}cycles\n")


def words(text):
    return " ".join(text.split())


class Recorded(Case):
    def experiment(self, after, trace=None, before="{}", machine="milan"):
        self.write("app.trace", trace or recording())
        return self.write("e.yaml", f"machine: {machine}\nworkload: app.trace\n"
                                    f"variants:\n  before: {before}\n  after: {after}\n")

    def edited(self, trace):
        return f"{{workload: {self.write('edited.trace', trace)}}}"

    def estimate(self, experiment, *options):
        return self.mmusim("estimate", experiment, "--samples", 1, *options)

    def change(self, *arguments, **options):
        done = self.estimate(self.experiment(*arguments, **options), "--format", "json",
                             "--metric", "time_ns,tlb.misses,vmstat.pgfault")
        return json.loads(done.stdout)["changes"][0]

    def assert_withheld(self, change, cause):
        self.assertEqual(change["withheld"]["metrics"], ["time_ns", "tlb.misses"])
        self.assertIn(cause, change["withheld"]["reason"])
        self.assertEqual(list(change["metrics"]), ["vmstat.pgfault"])
        self.assertEqual(change["drivers"], [])

    def assert_answered(self, change):
        self.assertNotIn("withheld", change)
        self.assertIn("time_ns", change["metrics"])


class Estimates(Recorded):
    def test_each_way_to_change_reach_is_withheld(self):
        for after, cause in [
                (HUGE, "huge pages"),
                ("{kernel.mthp: 64KiB, kernel.thp: always}", "huge pages"),
                ("{machine.tlb.l2_entries: 4096}", "size of the TLB"),
                ("{machine.tlb.walk_cache_entries: 0}", "walk cache"),
                ("{machine.table_levels: 5}", "levels"),
                ("{machine.cost.walk_step: 99cycles}", "cost of a TLB miss"),
                ("{machine.guest: true}", "nested paging")]:
            with self.subTest(after):
                self.assert_withheld(self.change(after, before="{machine.guest: false}"), cause)

    def test_so_is_another_page_size(self):
        self.assert_withheld(self.change("{machine.page_size: 4KiB}", machine="power9"), "size")

    def test_so_is_an_edited_copy(self):
        for option in " huge", " hugetlb":
            with self.subTest(option):
                self.assert_withheld(self.change(self.edited(recording(option=option))), "huge")

    def test_so_is_a_split_of_huge_pages(self):
        split = recording(thp="always", then="dontneed table 0KiB 4KiB\n")
        self.assert_withheld(self.change(self.edited(split), recording(thp="always")), "huge")

    def test_huge_pages_count_although_no_counter_shows_them(self):
        for trace in recording().replace("write", "read"), recording(then="measure_begin\n"
                                                                     "mmap m 4KiB private rw\n"
                                                                     "touch m 0KiB 4KiB write\n"):
            with self.subTest(trace):
                self.assert_withheld(self.change(HUGE, trace), "huge pages")

    def test_a_machine_under_another_name_is_the_same_machine(self):
        self.write("larger.yaml", "extends: milan\ntlb: {l2_entries: 4096}\n")
        self.assert_withheld(self.change("{machine: larger.yaml}"), "size of the TLB")

    def test_a_recording_of_the_last_release_is_known_by_its_comment(self):
        def old(**options):
            return "# A recorded program.\n" + recording(**options).split("\n", 2)[2]

        self.assert_withheld(self.change(self.edited(old(option=" huge")), old()), "huge pages")
        self.assert_answered(self.change(self.edited(old(option=" huge", cycles=10**9)), old()))

    def test_no_form_gives_the_withheld_time(self):
        experiment = self.experiment(HUGE)
        for form in "text", "commit":
            text = words(self.estimate(experiment, "--format", form).stdout)
            self.assertRegex(text, f"^The estimate {CANNOT_TELL} .* once under each setting")
            self.assertRegex(text, r"time_ns [\d.]+ m?s unknown unknown")
            self.assertIn("vmstat.pgfault 2,048 4 -99.8%", text)
        done = self.estimate(experiment, "--format", "json", "--draws")
        self.assertNotIn("time_ns", json.loads(done.stdout)["estimates"][1]["metrics"])
        self.assertIn(CANNOT_TELL, done.stderr)

    def test_a_known_metric_is_answered_first(self):
        done = self.estimate(self.experiment(HUGE), "--metric", "vmstat.pgfault,time_ns")
        self.assertRegex(words(done.stdout), f"^'after' has 99.8% fewer .* {CANNOT_TELL}")

    def test_a_measured_figure_that_the_model_cannot_know_is_refused(self):
        self.refused(["estimate", self.experiment(HUGE), "--measured", "after.time_ns=0.5s"],
                     CANNOT_TELL)

    def test_the_same_reach_is_answered(self):
        self.assert_answered(self.change(HUGE, recording(size="1MiB")))
        self.assert_answered(self.change("{kernel.thp: never}"))
        self.assert_answered(self.change("{machine.clock: 1GHz}", recording(thp="always")))

    def test_faulting_the_same_huge_pages_again_is_the_same_reach(self):
        again = recording(thp="always",
                          then="dontneed table 0KiB 8MiB\ntouch table 0KiB 8MiB write\n")
        self.assert_answered(self.change(self.edited(again), recording(thp="always")))

    def test_two_recordings_or_a_written_trace_are_answered(self):
        self.assert_answered(self.change(self.edited(recording(10**9, option=" huge"))))
        self.assert_answered(self.change(HUGE, recording().split("\n", 1)[1]))

    def test_another_machine_is_answered_with_a_note(self):
        experiment = self.experiment("{machine: power9}", recording(thp="always"))
        text = words(self.estimate(experiment).stdout)
        self.assertRegex(text, f"^'after' takes .* {CARRIED}")

    def test_another_machine_does_not_excuse_a_change_of_huge_pages(self):
        self.assert_withheld(self.change("{machine: power9, kernel.thp: always}"), "huge pages")


class CountedMisses(Recorded):
    def test_many_misses_give_a_bound(self):
        self.write("m.yaml", "extends: milan\ntable_levels: 4\nguest: false\n"
                             "cost: {l2_tlb_hit: 2ns, walk_step: 7ns, memory_latency: 70ns}\n")
        change = self.change(HUGE, recording(misses=1_000_000), machine="m.yaml")
        self.assert_withheld(change, "at most 100 ms")
        self.assertEqual(change["withheld"]["most_saved_ns"], 1_000_000 * (2 + 4 * 7 + 70))

    def test_few_misses_let_the_time_stand(self):
        for before, after in ("{}", HUGE), (HUGE, "{}"):
            change = self.change(after, recording(misses=10), before)
            self.assertIn("time_ns", change["metrics"])
            self.assertEqual(change["withheld"]["metrics"], ["tlb.misses"])
        text = words(self.estimate(self.experiment(HUGE, recording(misses=10))).stdout)
        self.assertRegex(text, "^'after' takes .* can save at most")

    def test_they_do_not_bound_what_less_reach_costs(self):
        under_huge_pages = recording(misses=10, thp="always")
        for change in (
                self.change("{kernel.thp: never}", under_huge_pages),
                self.change("{}", under_huge_pages, before="{kernel.thp: never}"),
                self.change("{}", recording(misses=10), before="{machine.tlb.l2_entries: 0}"),
                self.change(self.edited(recording(misses=10)),
                            recording(misses=10, option=" huge"))):
            self.assert_withheld(change, "TLB reach")
            self.assertNotIn("most_saved_ns", change["withheld"])


class OtherCommands(Recorded):
    def test_run_warns(self):
        done = self.mmusim("run", self.experiment(HUGE))
        self.assertRegex(done.stdout, f"^A recording {CANNOT_TELL}")
        self.assertRegex(done.stderr, f"warning: .*{CANNOT_TELL}")
        done = self.mmusim("run", self.experiment("{kernel.thp: never}"))
        self.assertNotIn(CANNOT_TELL, done.stdout + done.stderr)

    def test_a_stored_result_is_still_a_recording(self):
        self.mmusim("run", self.experiment(HUGE), "-o", "result.json")
        self.assertIn(CANNOT_TELL, self.estimate("result.json").stdout)

    def test_sweep_warns(self):
        def remarks(*options):
            return self.mmusim("sweep", self.write("app.trace", recording()), "--set",
                               "machine.cpus=2", "--vary", *options).stderr

        self.assertIn(CANNOT_TELL, remarks("kernel.thp=never,madvise,always", "--machine", "milan"))
        self.assertIn(CANNOT_TELL, remarks("machine.tlb.l1_entries=32,64", "--machine", "milan",
                                           "--shard", "0/2"))
        self.assertNotIn(CANNOT_TELL, remarks("kernel.thp=never,madvise", "--machine", "milan"))
        self.assertIn(CARRIED, remarks("machine=milan,power9"))
