/* The tables of perf report and perf top, as trees: each row, and under it its call graph. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { NO_PARENT = -1 };

struct frame {
    char *symbol; /* empty for a program's own; of tlb_flush events, "reason:..." */
    int parent;   /* an earlier frame */
    bool is_row;
    double share; /* percent of all samples */
    double self;  /* of a row */
};

struct profile {
    char *event; /* or NULL */
    GArray *frames;
    bool has_rows, has_children; /* the latter: the share of a row includes its callees */
};

/* One for each table, since their percentages cannot be added. */
GPtrArray *profiles_read(const char *text);
