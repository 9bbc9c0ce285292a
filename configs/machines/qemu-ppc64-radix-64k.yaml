description: QEMU 7.2 pseries with POWER9; radix MMU, 64 KiB pages
extends: qemu-ppc64-radix
page_size: 64KiB
