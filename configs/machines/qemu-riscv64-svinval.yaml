description: QEMU 7.2 virt with an IMSIC and Svinval
extends: qemu-riscv64-ipi
svinval: true
