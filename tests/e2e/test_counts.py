"""Every filled cell of the tables that real kernels gave, under QEMU, must be matched exactly."""

import csv
from concurrent.futures import ThreadPoolExecutor

from harness import SANITIZED, SOURCE, Case

REFERENCE = SOURCE / "tests" / "reference"
LABELS = {"mthp64k": "kernel.mthp=64KiB", "lpa2": "machine.lpa2=true", "kpti": "kernel.kpti=true",
          "8cpus": "machine.cpus=8", "mglru": "kernel.lru=mglru",
          "2nodes": "machine.socket_cpus=2"}


def simulated(run, column):
    if column.endswith(".remote"):
        return sum(cpu[column.removesuffix(".remote")] for cpu in run["cpus"][1:])
    return run["metrics"][column]


class Counts(Case):
    maxDiff = None

    def differences(self, machine, kernel, trace, row, options):
        preset, version, *labels = kernel.split("-")
        (run,) = self.runs("--machine", machine, "--kernel", f"{preset}-{version}",
                           *(f"--set={LABELS[label]}" for label in labels),
                           "--workload", trace, *options)
        found = [f"{trace.stem} {column}: {simulated(run, column)}, not {cell}"
                 for column, cell in row.items() if cell and simulated(run, column) != int(cell)]
        # An instruction that has no column was never executed by the real kernel.
        prefixes = ("sfence.", "fw_sfence.", "sinval.", "tlbi.", "tlbie.", "tlbiel.", "ipi.flush",
                    "ipi.lazy", "ipi.table_sync", "ipi.membarrier", "invlpgb", "tlbsync")
        found += [f"{trace.stem} {name}: {value}, not 0" for name, value in run["metrics"].items()
                  if value and name.startswith(prefixes) and name not in row]
        return found + [f"{trace.stem}: {violation}" for violation in run["violations"]]

    def check_tables(self, folder, expected_tables, *options):
        tables = sorted((folder / "counts").glob("*.csv"))
        traces = {trace.stem: trace for trace in (folder / "scenarios").glob("*.trace")}
        self.assertEqual(len(tables), expected_tables)
        measured = set()
        # A sanitized program starts slowly, so there each table checks another third of its rows.
        step = 3 if SANITIZED else 1
        for index, table in enumerate(tables):
            with self.subTest(table.stem), open(table, newline="") as file:
                rows = {row.pop("scenario"): row for row in csv.DictReader(file)}
                self.assertTrue(rows)
                measured |= rows.keys()
                with ThreadPoolExecutor(2) as pool:
                    found = pool.map(
                        lambda name: self.differences(*table.stem.split("@"), traces[name],
                                                      rows[name], options),
                        list(rows)[index % step::step])
                self.assertEqual([line for lines in found for line in lines], [])
        self.assertEqual(measured, traces.keys())

    def test_reference_tables(self):
        self.check_tables(REFERENCE, 29)

    def test_paths_that_random_scenarios_found(self):
        self.check_tables(REFERENCE / "more", 17)

    def test_debians_own_kernels(self):
        self.check_tables(REFERENCE / "debian", 8)

    def test_readahead_and_large_folios_of_files(self):
        self.check_tables(REFERENCE / "files", 5)

    def test_collapse_hugetlb_lockless_walkers_and_membarrier(self):
        self.check_tables(REFERENCE / "unasked", 4)

    def test_a_kernel_changed_to_batch_its_writeout(self):
        self.check_tables(REFERENCE / "batched-writeout", 4, "--set=kernel.batched_writeout=true")
