# After OrbStack's figures in sysprog21/elfuse, pull request 203 and issue 165. The batches of 64, the
# kernel's version and the clock are assumed.
description: What small mmaps and munmaps cost in a guest on an Apple M4
machine: apple-m4
kernel: linux-7.3
workload: small-maps
# group: The cost of memory calls
