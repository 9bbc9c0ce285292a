description: QEMU 7.2 virt with Cortex-A72; 64 KiB pages
extends: qemu-arm64
page_size: 64KiB
table_levels: 3
