#include "import/program/file_maps.h"

struct file_maps {
    GTree *sets[MAP_SET_COUNT]; /* of struct entry */
    uint64_t longest;
};

struct entry {
    int64_t file;
    uint64_t end; /* in the file */
    int index;
};

static int compare_entries(gconstpointer first, gconstpointer second, gpointer data G_GNUC_UNUSED)
{
    const struct entry *a = first, *b = second;

    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return a->end != b->end ? (a->end < b->end ? -1 : 1) : a->index - b->index;
}

struct file_maps *file_maps_new(void)
{
    struct file_maps *maps = g_new0(struct file_maps, 1);

    for (int set = 0; set < MAP_SET_COUNT; set++)
        maps->sets[set] = g_tree_new_full(compare_entries, NULL, g_free, NULL);
    return maps;
}

void file_maps_free(struct file_maps *maps)
{
    for (int set = 0; set < MAP_SET_COUNT; set++)
        g_tree_unref(maps->sets[set]);
    g_free(maps);
}

static uint64_t length_of(const struct mapping *mapping)
{
    return mapping->range.end - mapping->range.start;
}

void file_maps_mark(struct layout *layout, int index, enum map_set set, bool is_member)
{
    GTree *tree = layout->file_maps->sets[set];
    const struct mapping *mapping = layout_mapping(layout, index);
    struct entry entry = {mapping->file, mapping->offset + length_of(mapping), index};

    if (!is_member)
        g_tree_remove(tree, &entry);
    else if (entry.file && !g_tree_lookup_node(tree, &entry))
        g_tree_insert(tree, g_memdup2(&entry, sizeof entry), NULL);
}

void file_maps_add(struct layout *layout, int index)
{
    struct file_maps *maps = layout->file_maps;
    const struct mapping *mapping = layout_mapping(layout, index);

    maps->longest = MAX(maps->longest, mapping->file ? length_of(mapping) : 0);
    for (int set = 0; set < MAP_SET_COUNT; set++)
        file_maps_mark(layout, index, set, true);
}

void file_maps_remove(struct layout *layout, int index)
{
    for (int set = 0; set < MAP_SET_COUNT; set++)
        file_maps_mark(layout, index, set, false);
}

GArray *file_maps_find(const struct layout *layout, struct file_query query)
{
    const struct file_maps *maps = layout->file_maps;
    GTree *tree = maps->sets[query.set];
    GArray *indices = g_array_new(false, false, sizeof(int));
    struct entry first = {query.file == ANY_FILE ? INT64_MIN : query.file, query.part.start,
                          INT_MAX};

    for (GTreeNode *node = g_tree_upper_bound(tree, &first);
         node && (!query.most || indices->len < query.most); node = g_tree_node_next(node)) {
        const struct entry *entry = g_tree_node_key(node);

        if ((query.file != ANY_FILE && entry->file != query.file) ||
            entry->end - MIN(entry->end, maps->longest) >= query.part.end)
            break;
        if (layout_mapping(layout, entry->index)->offset < query.part.end)
            g_array_append_val(indices, entry->index);
    }
    return indices;
}
