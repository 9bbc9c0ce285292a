core_sources += files(
  'context.c',
  'fabric.c',
  'interrupt.c',
  'machine.c',
  'mmu.c',
  'page_table.c',
  'pass.c',
  'sbi.c',
  'tlb.c',
  'tlb_entries.c',
  'tlb_loops.c',
  'tlb_walks.c',
)
