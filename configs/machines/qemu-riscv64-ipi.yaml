description: QEMU 7.2 virt with an IMSIC; remote fences through the kernel's own IPIs
extends: qemu-riscv64-sbi
remote_fence: ipi
