# A study of the rows that calibrate --host measures.
description: What it costs to wake a thread through a pipe
workload: context-switch
# group: Context switches and lazy TLB
