/* Per-VMA locks. Readers never wait. A writer holds mmap_lock and waits them out. */
#include "kernel/mm/mm.h"
#include "kernel/sched/sched.h"

static PER_PAGE bool vma_start_read(struct context *context, struct vma *vma)
{
    if (vma->lock_seq == vma->mm->lock_seq)
        return false;

    ps_t asked_at = measured_now(context);
    IN_FUNCTION(context, VMA_LOCK);

    vma->readers++;
    cacheline_atomic(context, &vma->lock_line);
    note_lock_taken(context, LOCK_VMA, asked_at);
    current(context)->locked_at[LOCK_VMA] = measured_now(context);
    return true;
}

PER_PAGE struct vma *lock_vma_under_rcu(struct context *context, struct mm *mm, vpn_t page)
{
    struct vma *vma = vma_lookup(mm, page);

    return vma && vma_start_read(context, vma) ? vma : NULL;
}

PER_PAGE void vma_end_read(struct context *context, struct vma *vma)
{
    struct task *writer = --vma->readers ? NULL : vma->waiting_writer;
    IN_FUNCTION(context, VMA_LOCK);
    ps_t turn = cacheline_claim(context, &vma->lock_line);

    assert_rule(vma->readers >= 0);
    note_lock_released(context, LOCK_VMA, current(context)->locked_at[LOCK_VMA]);
    if (writer && writer->state == TASK_SLEEPING)
        wake_up(context, writer);
    else if (writer && writer->on_cpu && !writer->lock_holder)
        context_wake(&writer->context, seen_at(context, writer->context.cpu));
    work_time(context, turn);
}

static void wait_for_readers(struct context *context, struct vma *vma)
{
    static struct task *const nobody;
    ps_t give_up = now(context) + reader_spin_time(vma->readers);

    note_lock_contended(context, LOCK_VMA);
    vma->waiting_writer = current(context);
    while (vma->readers && now(context) < give_up && behaves(kernel_of(context), VMA_WRITER_SPINS))
        context_spin(context, give_up);
    while (vma->readers)
        sleep_on_lock(context, &nobody, "the readers of a VMA");
    vma->waiting_writer = NULL;
}

void vma_start_write(struct context *context, struct vma *vma)
{
    assert_rule(vma->mm->mmap_lock.writer == current(context));
    if (vma->lock_seq == vma->mm->lock_seq || !setting(context->machine, P_PER_VMA_LOCK))
        return;

    ps_t asked_at = measured_now(context);
    IN_FUNCTION(context, VMA_LOCK);

    vma->lock_seq = vma->mm->lock_seq;
    cacheline_atomic(context, &vma->lock_line);
    if (vma->readers)
        wait_for_readers(context, vma);
    note_lock_taken(context, LOCK_VMA, asked_at);
}

void mmap_write_unlock(struct context *context, struct mm *mm)
{
    mm->lock_seq++;
    up_write(context, &mm->mmap_lock);
}

void mmap_write_downgrade(struct context *context, struct mm *mm)
{
    mm->lock_seq++;
    downgrade_write(context, &mm->mmap_lock);
}
