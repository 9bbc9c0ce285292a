# After Nadav Amit, <20220311190749.338281-1-namit@vmware.com>, before his patches. The machine is
# not named, and its cycles are converted at the assumed clock.
description: What one mprotect costs in an x86 guest, alone and beside a busy thread
machine: {arch: x86, clock: 2.5GHz, cpus: 4, guest: true}
kernel: linux-6.1
workload: mprotect-store
# group: The cost of memory calls
