# After Peter Collingbourne, <20210429214801.2583336-1-pcc@google.com>, with his patch, on a
# DragonBoard 845c. A big core is assumed, and so is the time to fill a page.
description: What it costs to revoke and restore access to a region on a phone's chip
machine: sdm845
kernel: linux-6.1
workload: revoke-restore
# group: The cost of memory calls
