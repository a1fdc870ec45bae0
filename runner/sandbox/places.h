/* places.h: where programs keep things outside a project: caches, which a job may write, and credentials,
 * which it may not read. Each function adds absolute paths, which need not exist, to a list that owns them.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A process's variables. `get` returns NULL for one that is not set. */
struct environment {
    const char *(*get)(const void *data, const char *name);
    const void *data;
};

/* Our own. */
extern const struct environment places_of_user;

/* Where build tools keep downloads. With `whole`, a tool's whole folder stands for those in it, though it has
 * programs and settings too: that is for where writes are thrown away. */
void places_list_caches(struct environment environment, bool whole, GPtrArray *paths);
/* Stores of keys and tokens, the agent CLIs' logins, and sockets that act for the user. */
void places_list_credentials(struct environment environment, GPtrArray *paths);
/* Those of them that the variables set an agent up to use for its model provider. */
void places_list_provider_credentials(struct environment environment, GPtrArray *paths);
/* Files of settings that may hold a token among the rest, such as ~/.npmrc. */
void places_list_settings(struct environment environment, GPtrArray *paths);
/* Such a file less its tokens, for the caller to free; NULL if it has none. */
char *places_without_tokens(const char *path);
