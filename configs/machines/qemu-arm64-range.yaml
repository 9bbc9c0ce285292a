description: QEMU 7.2 virt with every feature; range TLBI, hardware accessed and dirty bits
extends: qemu-arm64
tlbi_range: true
hardware_access_dirty: true
