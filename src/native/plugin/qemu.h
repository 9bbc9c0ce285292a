/*
 * The part of QEMU's interface for plugins that mmusim uses. Distributions do not ship its header.
 * PLUGIN_VERSION is 1 up to QEMU 8.2, 2 in 9.0, 3 up to 11.0, and 7 from 11.1.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct qemu_block;
struct qemu_instruction;

typedef void on_execution(unsigned vcpu, void *data);

enum { NO_REGISTERS = 0, MAX_INSTRUCTION_BYTES = 16 };

int qemu_plugin_install(uint64_t id, const void *info, int count, char **arguments);
size_t qemu_plugin_tb_n_insns(const struct qemu_block *block);
struct qemu_instruction *qemu_plugin_tb_get_insn(const struct qemu_block *block, size_t index);
size_t qemu_plugin_insn_size(const struct qemu_instruction *instruction);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_instruction *instruction);
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_block *block, on_execution *callback,
                                          int registers, void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_instruction *instruction,
                                            on_execution *callback, int registers, void *data);

#if PLUGIN_VERSION < 3
const void *qemu_plugin_insn_data(const struct qemu_instruction *instruction);
#define copy_instruction(instruction, bytes, size) \
    memcpy(bytes, qemu_plugin_insn_data(instruction), size)
#else
size_t qemu_plugin_insn_data(const struct qemu_instruction *instruction, void *bytes, size_t size);
#define copy_instruction qemu_plugin_insn_data
#endif

/* Version 7 gives these callbacks data of their own, in place of the plugin's id. */
#if PLUGIN_VERSION < 7
#define TRANSLATION_PARAMETERS uint64_t id, struct qemu_block *block
#define RESET_PARAMETERS uint64_t id
#else
#define TRANSLATION_PARAMETERS struct qemu_block *block, void *data
#define RESET_PARAMETERS void *data
#endif

/* Earlier versions ignore the last argument. */
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(TRANSLATION_PARAMETERS),
                                           void *data);

/* Drops every callback and all translated code, and then calls back. */
void qemu_plugin_reset(uint64_t id, void (*callback)(RESET_PARAMETERS), void *data);
