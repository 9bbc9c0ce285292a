/*
 * QEMU's plugin: counts the flushes that a guest executes while its window is open, and copies what
 * the guest says to standard output (native/guest/protocol.h).
 *
 * Its arguments are "arch=NAME", and "work=on" to count the kernel's instructions too.
 */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "native/plugin/decode.h"
#include "native/plugin/qemu.h"

enum { NAP_MICROSECONDS = 50 };

int qemu_plugin_version = PLUGIN_VERSION;

/* Only its own thread changes it, but for `hushed_by`. */
struct vcpu {
    bool takes_requests, is_hushed;
    _Atomic int hushed_by; /* how many others */
    int hushes_count;
    struct vcpu *hushes[MAX_GUEST_CPUS];
    size_t length;
    char line[1024];
    _Atomic uint64_t counts[TALLY_COUNT];
};

static struct {
    uint64_t id;
    const struct decoder *decoder;
    bool counts_work, is_attached;
    _Atomic bool is_open;
    struct {
        uint64_t address, size;
    } functions[WATCH_COUNT];
    struct vcpu vcpus[MAX_GUEST_CPUS];
    struct vcpu *cpus[MAX_GUEST_CPUS]; /* by Linux's numbers */
} plugin;

static void count(struct vcpu *vcpu, int counter)
{
    if (plugin.is_open && !vcpu->is_hushed && !vcpu->hushed_by)
        vcpu->counts[counter]++;
}

static void unhush(struct vcpu *vcpu)
{
    vcpu->is_hushed = false;
    while (vcpu->hushes_count > 0)
        vcpu->hushes[--vcpu->hushes_count]->hushed_by--;
}

static void on_flush(unsigned vcpu, void *counter)
{
    count(&plugin.vcpus[vcpu], (int)(intptr_t)counter);
}

static void on_function(unsigned index, void *data)
{
    struct vcpu *vcpu = &plugin.vcpus[index];
    enum watched function = (enum watched)(intptr_t)data;

    switch (function) {
    case WATCH_NEW_TASK:
    case WATCH_NEW_PROGRAM:
        vcpu->is_hushed = true;
        break;
    case WATCH_OLD_PROGRAM:
    case WATCH_EXIT:
    case WATCH_SWITCH:
        unhush(vcpu);
        break;
    case WATCH_TAKE_REQUESTS:
    case WATCH_END_INTERRUPT:
    case WATCH_SEND_REQUESTS:
        vcpu->takes_requests = function == WATCH_TAKE_REQUESTS;
        break;
    case WATCH_FENCE_HANDLER:
    case WATCH_TRIM_HANDLER:
    case WATCH_LAZY_HANDLER:
        if (vcpu->takes_requests)
            count(vcpu, function == WATCH_FENCE_HANDLER ? N_IPI_FLUSH : N_IPI_LAZY);
        break;
    case WATCH_SYNC_HANDLER:
    case WATCH_BARRIER_HANDLER:
        count(vcpu, function == WATCH_SYNC_HANDLER ? N_IPI_TABLE_SYNC : N_IPI_MEMBARRIER);
        break;
    case WATCH_SBI_FENCE:
        count(vcpu, N_SBI_RFENCE);
        break;
    default:
        break;
    }
}

/* The data holds the block's instructions, and above them its atomics. */
static void on_kernel_block(unsigned vcpu, void *data)
{
    if (plugin.is_open) {
        plugin.vcpus[vcpu].counts[N_KERNEL_INSTRUCTIONS] += (uintptr_t)data & 0xffff;
        plugin.vcpus[vcpu].counts[N_KERNEL_ATOMICS] += (uintptr_t)data >> 16;
    }
}

static void report(void)
{
    for (int cpu = 0; cpu < MAX_GUEST_CPUS && plugin.cpus[cpu]; cpu++) {
        for (int counter = 0; counter < TALLY_COUNT; counter++) {
            uint64_t value = atomic_exchange(&plugin.cpus[cpu]->counts[counter], 0);

            if (value)
                dprintf(STDOUT_FILENO, "count %d %d %" PRIu64 "\n", counter, cpu, value);
        }
    }
}

static void take_letter(struct vcpu *vcpu, char letter)
{
    static const char watch[] = "watch ";
    char *rest = vcpu->line + strlen(watch);

    if (letter != '\n') {
        if (vcpu->length < sizeof vcpu->line - 1)
            vcpu->line[vcpu->length++] = letter;
        return;
    }
    vcpu->line[vcpu->length] = '\0';
    vcpu->length = 0;
    if (strncmp(vcpu->line, watch, strlen(watch)) == 0) {
        unsigned long function = strtoul(rest, &rest, 10) % WATCH_COUNT;

        plugin.functions[function].address = strtoull(rest, &rest, 16);
        plugin.functions[function].size = strtoull(rest, &rest, 16);
    } else {
        dprintf(STDOUT_FILENO, "%s\n", vcpu->line);
    }
}

static void listen_to_translations(RESET_PARAMETERS);

static void on_bell(unsigned index, void *data)
{
    struct vcpu *vcpu = &plugin.vcpus[index];
    uintptr_t bell = (uintptr_t)data;

    if (bell < BELL_OPEN) {
        take_letter(vcpu, (char)bell);
    } else if (bell == BELL_OPEN || bell == BELL_CLOSE) {
        plugin.is_open = bell == BELL_OPEN;
    } else if (bell == BELL_HUSH) {
        vcpu->is_hushed = true;
    } else if (bell == BELL_UNHUSH) {
        unhush(vcpu);
    } else if (bell == BELL_NAP) {
        usleep(NAP_MICROSECONDS);
    } else if (bell == BELL_ATTACH) {
        /* The kernel's code has been translated with no callbacks. */
        plugin.is_attached = true;
        qemu_plugin_reset(plugin.id, listen_to_translations, NULL);
    } else if (bell == BELL_REPORT) {
        report();
    } else if (bell - BELL_IS_CPU < MAX_GUEST_CPUS) {
        plugin.cpus[bell - BELL_IS_CPU] = vcpu;
    } else if (bell - BELL_HUSH_CPU < MAX_GUEST_CPUS && plugin.cpus[bell - BELL_HUSH_CPU] &&
               vcpu->hushes_count < MAX_GUEST_CPUS) {
        (vcpu->hushes[vcpu->hushes_count++] = plugin.cpus[bell - BELL_HUSH_CPU])->hushed_by++;
    }
}

static struct machine_code code_of(const struct qemu_instruction *instruction)
{
    struct machine_code code = {qemu_plugin_insn_vaddr(instruction),
                                qemu_plugin_insn_size(instruction)};

    if (code.size <= MAX_INSTRUCTION_BYTES)
        copy_instruction(instruction, code.bytes, code.size);
    return code;
}

static void count_work(struct qemu_block *block)
{
    uintptr_t work = qemu_plugin_tb_n_insns(block);

    for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
        struct machine_code code = code_of(qemu_plugin_tb_get_insn(block, i));
        enum work kind = plugin.decoder->work(&code);

        if (kind == WORK_BULK || !is_in_kernel(&code))
            return;
        work += (uintptr_t)(kind == WORK_ATOMIC) << 16;
    }
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_kernel_block, NO_REGISTERS, (void *)work);
}

static bool lies_in(enum watched function, uint64_t address)
{
    return address - plugin.functions[function].address < plugin.functions[function].size;
}

static void instrument(struct qemu_instruction *instruction)
{
    struct machine_code code = code_of(instruction);
    int counter = plugin.decoder->counter(&code);

    for (intptr_t function = 0; function < WATCH_COUNT; function++)
        if (plugin.functions[function].size &&
            code.address == plugin.functions[function].address + plugin.decoder->entry_offset)
            qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_function, NO_REGISTERS,
                                                   (void *)function);
    if (counter != NOT_COUNTED && !lies_in(WATCH_SWITCH, code.address) &&
        !lies_in(WATCH_SEND_IPI, code.address))
        qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_flush, NO_REGISTERS,
                                               (void *)(intptr_t)counter);
}

static void on_translation(TRANSLATION_PARAMETERS)
{
    if (plugin.is_attached && plugin.counts_work)
        count_work(block);
    for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
        struct qemu_instruction *instruction = qemu_plugin_tb_get_insn(block, i);
        uintptr_t bell = (qemu_plugin_insn_vaddr(instruction) - GUEST_BELLS) / BELL_BYTES;

        if (bell < BELL_COUNT)
            qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_bell, NO_REGISTERS,
                                                   (void *)bell);
        else if (plugin.is_attached)
            instrument(instruction);
    }
}

static void listen_to_translations(RESET_PARAMETERS)
{
    qemu_plugin_register_vcpu_tb_trans_cb(plugin.id, on_translation, NULL);
}

int qemu_plugin_install(uint64_t id, const void *info, int count, char **arguments)
{
    static const char architecture[] = "arch=";

    plugin.id = id;
    for (int i = 0; i < count; i++) {
        if (strncmp(arguments[i], architecture, strlen(architecture)) == 0)
            plugin.decoder = decoder_for(arguments[i] + strlen(architecture));
        plugin.counts_work |= strcmp(arguments[i], "work=on") == 0;
    }
    listen_to_translations(0);
    return plugin.decoder ? 0 : -1;
}
