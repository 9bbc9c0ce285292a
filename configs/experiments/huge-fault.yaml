# After Ankur Arora, <20250414034607.762653-1-ankur.a.arora@oracle.com>, before his patches, and
# Linus Walleij, <20260916-aarch64-clear-pages-c-v2-1-0393769f7912@kernel.org>, where huge pages are
# assumed to have served the 4 KiB case.
description: How fast one thread faults huge pages in
machine: milan
kernel: linux-6.12
workload: {extends: region-call, call: fill, huge: 1, size: 64MiB}
# group: Faults and fork
