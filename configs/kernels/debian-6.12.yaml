description: Linux 6.12.122 as Debian configures it
extends: linux-6.12
thp: always
lru: mglru
khugepaged: true
numa_balancing: true
