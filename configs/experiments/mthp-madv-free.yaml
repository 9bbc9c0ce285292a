# After Lance Yang, <20240418134435.6092-5-ioworker0@gmail.com>, with his patches. His Core i5 is not
# named, and its clock is assumed. A quarter of the region is simulated.
description: What MADV_FREE costs for each page, by the size of its folios
machine: {arch: x86, clock: 3GHz, cpus: 4}
kernel: linux-6.12
workload: {extends: region-call, call: free}
# group: The cost of memory calls
