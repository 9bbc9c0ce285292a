# A study of the rows that calibrate --host measures.
description: What one mprotect, munmap or MADV_DONTNEED costs, alone or beside a busy thread
workload: memory-calls
# group: The cost of memory calls
