description: What a fault, munmap, fork or mprotect costs for each page of a large region
workload: region-call
# group: The cost of memory calls
