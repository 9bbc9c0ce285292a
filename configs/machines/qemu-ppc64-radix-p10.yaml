description: QEMU 7.2 pseries with POWER10; radix MMU, 4 KiB pages
extends: qemu-ppc64-radix
pid_flush_sets: 1
errata: {tlbie_fixups: false}
