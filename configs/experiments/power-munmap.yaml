# After patches 3/7 and 7/7 of the series of power-range-flush, on the same inferred machine. That
# the 30-page munmap keeps its page table is assumed.
description: What one munmap costs on POWER, with and without freeing its page table
machine: power9
kernel: linux-6.12
workload: munmap-loop
