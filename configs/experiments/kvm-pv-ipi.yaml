# After Wanpeng Li, <1532103502-14855-1-git-send-email-wanpengli@tencent.com>, with a physical
# x2APIC and before his patches. 100,000 calls are assumed. A flush that costs nothing stands for
# the empty cross-call; the figure is time.fn.smp_call_function_many_ns.
description: What a cross-call to one or to all CPUs costs in an x86 guest
machine: {extends: skylake-sp, clock: 2.5GHz, clusters: [{cpus: 40, repeat: 2}], socket_cpus: 40}
machine.guest: true
machine.cost.flush_page: 0
kernel: linux-6.1
workload: {extends: region-call, call: mprotect, size: 1, spinners: 1}
# group: Broadcasts and IPIs
