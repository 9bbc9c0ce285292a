#include "workload/code.h"

void code_init(struct code *code)
{
    code->instructions = g_array_new(false, false, sizeof(struct instruction));
    code->terms = g_array_new(false, false, sizeof(struct term));
    code_add_term(code, (struct term){.kind = TERM_LITERAL});
}

void code_clear(struct code *code)
{
    g_clear_pointer(&code->instructions, g_array_unref);
    g_clear_pointer(&code->terms, g_array_unref);
}

struct code code_copy(const struct code *code)
{
    return (struct code){g_array_copy(code->instructions), g_array_copy(code->terms)};
}

struct code code_share(const struct code *code)
{
    return (struct code){g_array_ref(code->instructions), g_array_ref(code->terms)};
}

term_t code_add_term(struct code *code, struct term term)
{
    g_array_append_val(code->terms, term);
    return (term_t)code->terms->len - 1;
}
