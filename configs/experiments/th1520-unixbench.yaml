# After an anonymous UnixBench log of a Lichee Pi 4A with Linux 5.10.
description: What a fork and an exit cost on a RISC-V board
machine: th1520
kernel: linux-6.1
workload: {extends: spawn, duration: 50ms}
# group: lmbench and UnixBench
