#include "spec/text/arena.h"

#include <string.h>

enum { FIRST_BLOCK = 512, BLOCK_SIZE = 64 << 10, ALIGNMENT = 8 };

struct adopted {
    void *object;
    GDestroyNotify destroy;
};

struct arena {
    char *next;
    size_t left, block_size;
    GArray *adopted;
    bool is_shared;
    GMutex lock;
};

struct arena *arena_new(void) {
    struct arena *arena = g_new0(struct arena, 1);
    arena->adopted = g_array_new(false, false, sizeof(struct adopted));
    return arena;
}

struct arena *arena_new_shared(void) {
    struct arena *arena = arena_new();
    arena->is_shared = true;
    return arena;
}

static GMutexLocker *hold(struct arena *arena) {
    return arena->is_shared ? g_mutex_locker_new(&arena->lock) : NULL;
}

void arena_free(struct arena *arena) {
    for (guint i = arena->adopted->len; i-- > 0;) {
        const struct adopted *adopted = &g_array_index(arena->adopted, struct adopted, i);
        adopted->destroy(adopted->object);
    }
    g_array_unref(arena->adopted);
    g_free(arena);
}

static void *adopt(struct arena *arena, void *object, GDestroyNotify destroy) {
    struct adopted adopted = {object, destroy};
    if (object)
        g_array_append_val(arena->adopted, adopted);
    return object;
}

void *arena_adopt(struct arena *arena, void *object, GDestroyNotify destroy) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = hold(arena);
    return adopt(arena, object, destroy);
}

void *arena_alloc(struct arena *arena, size_t size) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held = hold(arena);
    size = (MAX(size, 1) + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (size > BLOCK_SIZE / 4)
        return adopt(arena, g_malloc0(size), g_free);
    if (size > arena->left) {
        arena->block_size = CLAMP(2 * MAX(arena->block_size, size), FIRST_BLOCK, BLOCK_SIZE);
        arena->next = adopt(arena, g_malloc0(arena->block_size), g_free);
        arena->left = arena->block_size;
    }
    arena->left -= size;
    arena->next += size;
    return arena->next - size;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size) {
    void *copy = arena_alloc(arena, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

const char *arena_string(struct arena *arena, const char *text) {
    return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

const char *arena_take(struct arena *arena, char *text) {
    const char *copy = arena_string(arena, text);
    g_free(text);
    return copy;
}
