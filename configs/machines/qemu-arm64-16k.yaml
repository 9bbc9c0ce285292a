description: QEMU 7.2 virt with every feature; 16 KiB pages
extends: qemu-arm64-range
page_size: 16KiB
