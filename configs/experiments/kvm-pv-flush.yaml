# After Wanpeng Li, <1513128784-5924-1-git-send-email-wanpeng.li@hotmail.com>: ebizzy -M in one to
# three guests of 64 vCPUs, on two Xeon Gold 6142. His kernel of 2017 had no mitigations. The mail
# gives neither ebizzy's threads nor the host's slice, so both have their defaults.
description: What KVM's paravirtual flush gains in an overcommitted x86 guest
machine: {extends: skylake-sp, clock: 2.6GHz, clusters: [{cpus: 32, repeat: 2}], socket_cpus: 32}
machine.guest: true
machine.overcommit_pct: 200
machine.errata.meltdown: false
machine.cost.mitigations: 10cycles
kernel: linux-6.1
workload: {extends: ebizzy, frees: trim}
variants:
  before: {kernel.pv_tlb_flush: false}
  after: {kernel.pv_tlb_flush: true}
sweep:
  machine.overcommit_pct: 100,200,300
# group: Broadcasts and IPIs
