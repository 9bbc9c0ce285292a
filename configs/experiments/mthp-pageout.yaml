# After Dev Jain, lkml.iu.edu/2604.1/04785.html, before his patches. His pages hold only zeros,
# which Linux does not write; reading a word in each cycle to find that out stands for the write.
description: What MADV_PAGEOUT costs for each page of large folios
machine: {extends: apple-m3, cost: {swap_write: 512cycles}}
kernel: {extends: linux-7.3, mthp: 64KiB}
workload: {extends: region-call, call: pageout, size: 32MiB}
# group: Reclaim and migration
