# After TI's AM62X Linux Performance Guide for SDK 11.02.08.02, with Linux 6.12.57. The file system
# and the five objects that lmbench has loaded are assumed.
description: Four latencies of lmbench on a Cortex-A53 board
machine: am62x
kernel: linux-6.12
variants:
  mmap: {workload: lat-mmap}
  page-fault: {workload: lat-pagefault}
  fork: {workload: {extends: fork-wait, objects: 5}}
  pipe: {workload: pipe-processes}
# group: lmbench and UnixBench
