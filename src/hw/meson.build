core_sources += files('context.c', 'fabric.c', 'frames.c', 'interrupt.c', 'machine.c', 'mmu.c', 'sbi.c', 'tlb.c')
