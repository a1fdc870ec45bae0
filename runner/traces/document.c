#include "runner/traces/document.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20, LARGE_DOCUMENT = HUGE_PAGE / 4, ALIGNMENT = 8 };

/* Jansson passes its allocator no context. */
static struct {
    struct arena *arena;
    char *next;
    size_t left;
} pages;

static size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

static void *take(size_t size) {
    size = round_up(size, ALIGNMENT);
    if (size > pages.left) {
        pages.left = round_up(size, HUGE_PAGE);
        pages.next = arena_adopt(pages.arena, g_aligned_alloc(1, pages.left, HUGE_PAGE), g_aligned_free);
        (void)madvise(pages.next, pages.left, MADV_HUGEPAGE);
    }
    pages.left -= size;
    pages.next += size;
    return pages.next - size;
}

static void leave(G_GNUC_UNUSED void *memory) {
}

const json_t *document_parse(const char *bytes, size_t size, struct arena *arena) {
    if (size < LARGE_DOCUMENT)
        return arena_adopt(arena, json_parse(bytes, size, NULL), json_release);
    pages.arena = arena;
    pages.left = 0;
    json_set_alloc_funcs(take, leave);
    const json_t *document = json_parse(bytes, size, NULL);
    json_set_alloc_funcs(malloc, free);
    return document;
}
