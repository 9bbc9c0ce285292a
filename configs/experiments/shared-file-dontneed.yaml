# After Intel's kernel test robot, <202508150803.d5387224-lkp@intel.com>. The files are assumed to
# be in tmpfs, and the run is too short for a thread to reach the end of its own.
description: Per-page MADV_DONTNEED of dirty shared pages, with a thread on every CPU
machine: cascade-lake
kernel: linux-7.3
workload: {extends: dontneed, shared: 1, size: 128MiB, duration: 2ms}
# group: Scaling with threads
