#include "workload/code.h"

void code_init(struct code *code)
{
    code->instructions = g_array_new(false, false, sizeof(struct instruction));
    code->nodes = g_array_new(false, false, sizeof(struct node));
    code_add_node(code, (struct node){.kind = NODE_LITERAL});
}

void code_clear(struct code *code)
{
    g_clear_pointer(&code->instructions, g_array_unref);
    g_clear_pointer(&code->nodes, g_array_unref);
}

struct code code_copy(const struct code *code)
{
    return (struct code){g_array_copy(code->instructions), g_array_copy(code->nodes)};
}

struct code code_share(const struct code *code)
{
    return (struct code){g_array_ref(code->instructions), g_array_ref(code->nodes)};
}

node_t code_add_node(struct code *code, struct node node)
{
    g_array_append_val(code->nodes, node);
    return (node_t)code->nodes->len - 1;
}
