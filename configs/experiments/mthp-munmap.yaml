# After David Hildenbrand, <20240214204435.167852-1-david@redhat.com>, with his patches. His Xeon
# Silver 4210R is assumed to run at its turbo clock. A quarter of the region is simulated.
description: What munmap costs for each page, by the size of its folios
machine: {extends: cascade-lake, clock: 3.2GHz, cpus: 20, cache_size: 14MiB}
kernel: linux-6.12
workload: region-call
# group: The cost of memory calls
