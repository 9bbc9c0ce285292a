#include "native/plugin/decode.h"

#include <string.h>

static int riscv_counter(const struct machine_code *code)
{
    enum { SFENCE_VMA = 0x12000073, SINVAL_VMA = 0x16000073 };
    static const int fences[2][2][2] = {
        {{N_FW_SFENCE_ALL, N_FW_SFENCE_ASID}, {N_FW_SFENCE_VA, N_FW_SFENCE_VA_ASID}},
        {{N_SFENCE_ALL, N_SFENCE_ASID}, {N_SFENCE_VA, N_SFENCE_VA_ASID}},
    };
    uint32_t operation = code->word & 0xfe007fff;
    bool has_address = code->word >> 15 & 31, has_asid = code->word >> 20 & 31;

    if (operation == SINVAL_VMA)
        return has_address && has_asid ? N_SINVAL : N_OTHER_FLUSHES;
    return operation == SFENCE_VMA ? fences[is_in_kernel(code)][has_address][has_asid]
                                   : NOT_COUNTED;
}

static enum work riscv_work(const struct machine_code *code)
{
    enum { AMO = 0x2f, LOAD_RESERVED = 2, MISC_MEM = 0x0f, FENCE = 0, CBO = 2 };
    unsigned opcode = code->word & 0x7f, function = code->word >> 12 & 7;
    /* The unrolled loops of memset and memcpy have "sd ANY, 120(t0)" and "sd ANY, 120(t6)". */
    uint32_t store = code->word & ~(31U << 20);

    if (store == 0x0602bc23 || store == 0x060fbc23)
        return WORK_BULK;
    if (opcode == MISC_MEM)
        return function == CBO ? WORK_BULK : function == FENCE ? WORK_ATOMIC : WORK_PLAIN;
    return opcode == AMO && code->word >> 27 != LOAD_RESERVED ? WORK_ATOMIC : WORK_PLAIN;
}

static int arm64_tlbi(unsigned crm, unsigned op2)
{
    enum { RANGE_BROADCAST = 2, BROADCAST = 3, RANGE_LOCAL = 6, LOCAL = 7 };
    enum { VMALL = 0, VA = 1, ASID = 2, VAA = 3, VAL = 5, VAAL = 7 };

    /* These two forms serve the kernel's own addresses. */
    if (op2 == VAA || op2 == VAAL)
        return N_OTHER_FLUSHES;
    switch (crm << 3 | op2) {
    case BROADCAST << 3 | VA:
        return N_TLBI_VAE1IS;
    case BROADCAST << 3 | VAL:
        return N_TLBI_VALE1IS;
    case BROADCAST << 3 | ASID:
        return N_TLBI_ASIDE1IS;
    case RANGE_BROADCAST << 3 | VA:
        return N_TLBI_RVAE1IS;
    case RANGE_BROADCAST << 3 | VAL:
        return N_TLBI_RVALE1IS;
    case LOCAL << 3 | VAL:
        return N_TLBI_VALE1;
    case LOCAL << 3 | VMALL:
        return N_TLBI_VMALLE1;
    case RANGE_LOCAL << 3 | VAL:
        return N_TLBI_RVALE1;
    default:
        return crm == LOCAL || crm == RANGE_LOCAL ? N_TLBI_LOCAL : N_OTHER_FLUSHES;
    }
}

static int arm64_counter(const struct machine_code *code)
{
    static const uint32_t dsb_nsh = 0xd503379f, dsb_ish = 0xd5033b9f;
    uint32_t word = code->word;

    /* The others are those of a hypervisor, and the forms that end in nXS. */
    if ((word & 0xfff8e000) == 0xd5088000)
        return word & 0x71000 ? N_OTHER_FLUSHES : arm64_tlbi(word >> 8 & 15, word >> 5 & 7);
    return word == dsb_ish ? N_DSB_ISH : word == dsb_nsh ? N_DSB_NSH : NOT_COUNTED;
}

static enum work arm64_work(const struct machine_code *code)
{
    uint32_t word = code->word;
    bool store_exclusive = (word & 0x3fc00000) == 0x08000000;
    bool cas = (word & 0x3fa07c00) == 0x08a07c00, lse = (word & 0x3f200c00) == 0x38200000;
    bool dmb = (word & 0xfffff0ff) == 0xd50330bf;
    bool dc_zva = (word & 0xffffffe0) == 0xd50b7420, stnp = (word & 0xffc00000) == 0xa8000000;

    if (dc_zva || stnp)
        return WORK_BULK;
    return store_exclusive || cas || lse || dmb ? WORK_ATOMIC : WORK_PLAIN;
}

static unsigned power_extended_opcode(const struct machine_code *code)
{
    return code->word >> 26 == 31 ? code->word >> 1 & 1023 : 0;
}

static int power_counter(const struct machine_code *code)
{
    enum { TLBIEL = 274, TLBIE = 306, TLBSYNC = 566, RIC_CLUSTER = 3 };
    unsigned opcode = power_extended_opcode(code);
    int ric = (int)(code->word >> 18 & 3);

    if (opcode != TLBIE && opcode != TLBIEL)
        return opcode == TLBSYNC ? N_TLBSYNC : NOT_COUNTED;
    return ric == RIC_CLUSTER ? N_OTHER_FLUSHES
                              : (opcode == TLBIE ? N_TLBIE_RIC0 : N_TLBIEL_RIC0) + ric;
}

static enum work power_work(const struct machine_code *code)
{
    enum { STWCX = 150, STDCX = 214, STVX = 231, SYNC = 598, DCBZ = 1014 };
    unsigned opcode = power_extended_opcode(code);

    if (opcode == DCBZ || opcode == STVX)
        return WORK_BULK;
    return opcode == STWCX || opcode == STDCX || opcode == SYNC ? WORK_ATOMIC : WORK_PLAIN;
}

static bool is_rex(uint8_t byte)
{
    return (byte & 0xf0) == 0x40;
}

static int x86_counter(const struct machine_code *code)
{
    enum { OPERAND_SIZE = 0x66, ESCAPE = 0x0f, GROUP_7 = 0x01, MOVE_TO_CR = 0x22 };
    const uint8_t *bytes = code->bytes;

    while (*bytes == OPERAND_SIZE || is_rex(*bytes))
        bytes++;
    if (bytes[0] != ESCAPE)
        return NOT_COUNTED;

    unsigned mode = bytes[2] >> 6, field = bytes[2] >> 3 & 7;

    if (bytes[1] == GROUP_7 && field == 7 && mode != 3)
        return N_INVLPG;
    if (bytes[1] == MOVE_TO_CR && field == 3)
        return N_CR3_WRITE;
    return bytes[1] == 0x38 && bytes[2] == 0x82 ? N_INVPCID : NOT_COUNTED;
}

static enum work x86_work(const struct machine_code *code)
{
    enum { LOCK = 0xf0, REP = 0xf3, XCHG = 0x87, MOVS = 0xa4, STOS = 0xaa };
    const uint8_t *bytes = code->bytes, *opcode = bytes + (bytes[0] == REP);

    opcode += is_rex(*opcode);
    if (bytes[0] == REP && ((*opcode & 0xfe) == MOVS || (*opcode & 0xfe) == STOS))
        return WORK_BULK;
    return bytes[0] == LOCK || (*opcode == XCHG && opcode[1] >> 6 != 3) ? WORK_ATOMIC : WORK_PLAIN;
}

const struct decoder *decoder_for(const char *architecture)
{
    static const struct decoder decoders[] = {
        {"riscv64", riscv_counter, riscv_work},
        {"aarch64", arm64_counter, arm64_work},
        /* A call from within the kernel skips the two instructions that set the TOC pointer. */
        {"powerpc64le", power_counter, power_work, .entry_offset = 8},
        {"x86_64", x86_counter, x86_work},
    };

    for (size_t i = 0; i < sizeof decoders / sizeof *decoders; i++)
        if (strcmp(decoders[i].architecture, architecture) == 0)
            return &decoders[i];
    return NULL;
}
