description: Which ceiling serves readers best, once their refills are counted
machine: {extends: visionfive2, remote_fence: ipi}
workload: {extends: mprotect, sizes: skewed, pages: 1024, pause: 20us, duration: 20ms}
sweep:
  workload.working_set: [16, 400]
  kernel.flush_ceiling: [1, 2, 4, 8, 16, 32]
