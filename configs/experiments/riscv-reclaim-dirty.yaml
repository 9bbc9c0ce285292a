# Each dirty page cuts its batch short (batch.flush_dirty), so the fences stay. Time still falls,
# because they no longer happen under the page-table lock (lock.page_table.wait_ns).
description: Batched unmap of dirty pages, which must be flushed before each is written
extends: riscv-reclaim
workload.dirty: 100
# group: Reclaim and migration
