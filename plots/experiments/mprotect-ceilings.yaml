description: One mprotect against its size, on both sides of each architecture's ceiling
workload: {extends: mprotect-loop, rounds: 10, spinners: 1}
variants:
  RISC-V with native IPIs, ceiling 64: {machine: {extends: visionfive2, remote_fence: ipi}}
  x86-64, ceiling 33: {machine: milan}
  arm64, ceiling 511: {machine: kunpeng920}
  POWER9, global ceiling 33: {machine: power9}
  POWER9, local ceiling 256: {machine: power9, workload.spinners: 0}
sweep:
  workload.pages: 1..1024:x1.2, 33, 34, 64, 65, 256, 257, 511, 512, 1024
