# After Muhammad Usama Anjum, <28978498-348e-4cfd-af72-1146a106e96b@arm.com>. A region of 1 GiB is
# assumed, and a quarter of it is simulated.
description: What fork and munmap cost for each page on Graviton3
machine: graviton3
kernel: linux-7.3
workload: region-call
# group: Faults and fork
