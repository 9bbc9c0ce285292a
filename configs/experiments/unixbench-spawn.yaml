# After an engineer's anonymous notes on UnixBench. The program's mappings are assumed, and so is
# that each child runs on its parent's CPU.
description: How fork and exit scale within a die, across dies and across sockets
machine: kunpeng920
kernel: linux-6.1
workload: spawn
# group: lmbench and UnixBench
