description: Linux 7.3.8 as Debian configures it
extends: linux-7.3
thp: always
lru: mglru
khugepaged: true
numa_balancing: true
