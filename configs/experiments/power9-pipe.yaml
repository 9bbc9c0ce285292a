# After Gautham Shenoy, <1596087177-30329-4-git-send-email-ego@linux.vnet.ibm.com>. The defaults of
# context_switch2 are assumed: threads and pipes.
description: Switches between the halves of a POWER9 core, and between two cores
machine: power9
kernel: linux-6.1
workload: {extends: pipe-threads, distance: 4}
# group: Context switches and lazy TLB
