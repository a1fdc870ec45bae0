/* arena.h: memory that is freed all at once, for data that lives as long as a plan or a run. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct arena Arena;

/* For one thread at a time. */
struct arena *arena_new(void);
/* For several threads at once, at the cost of a lock. */
struct arena *arena_new_shared(void);
void arena_free(struct arena *arena);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arena, arena_free)

/* Zeroed memory, never NULL. */
void *arena_alloc(struct arena *arena, size_t size);
#define ARENA_NEW(arena, type, count) ((type *)arena_alloc(arena, sizeof(type) * (count)))

void *arena_copy(struct arena *arena, const void *bytes, size_t size);
/* NULL stays NULL. */
const char *arena_string(struct arena *arena, const char *text);
/* Makes the arena the owner of `object`, and returns it. */
void *arena_adopt(struct arena *arena, void *object, GDestroyNotify destroy);
/* Moves a string from the heap to the arena. */
const char *arena_take(struct arena *arena, char *text);
