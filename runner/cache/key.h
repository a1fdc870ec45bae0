/* key.h: the name of a node's result in the cache, made of all that may bear on it. No absolute path or file
 * time is in a key, so a cache serves any checkout. */
#pragma once

#include "runner/cache/cache.h"

#include <jansson.h>

struct key_parts {
    struct digest command;  /* the node as resolved */
    struct digest programs; /* those that it runs from outside the project */
    struct digest needs;    /* what they and all before them produced */
    struct digest inputs;
};

struct digest key_command_hash(const char *id, json_t *definition);
struct digest key_of(const struct key_parts *parts);
/* The name of an item that is there if the node has made this file where none was. */
struct digest key_of_creation(const char *id, const char *path, const struct digest *content);

/* Notes these as the parts under which the node last ran; they are all empty if it had no key. `refusal` is
 * why its result was not stored, or NULL. */
void key_remember(struct cache *cache, const char *id, const struct key_parts *parts, const char *refusal);
/* That refusal as a clause, for the caller to free; or NULL. */
char *key_explain_refusal(struct cache *cache, const char *id);
/* How these differ from those parts, with the refusal. `inputs` are the files behind parts->inputs. The
 * caller frees it. */
char *key_explain(struct cache *cache, const char *id, const struct key_parts *parts, GTree *inputs);
