description: How a monitor that only takes mmap_lock holds up brk, and what per-VMA locks change
machine: graviton3
kernel: linux-7.3
workload: monitor
variants:
  alone: {workload.call: none}
  mincore: {workload.call: mincore}
  maps-mmap-lock: {kernel.maps_vma_lock: false}
  maps-vma-lock: {kernel.maps_vma_lock: true}
# group: Scaling with threads
