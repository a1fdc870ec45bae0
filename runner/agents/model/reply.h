/* reply.h: one reply of a model, put together from server-sent events. No I/O, and any bytes are safe. */
#pragma once

#include "spec/text/json.h"

enum {
    REPLY_WIRE_LIMIT = 128 << 20, /* a token takes hundreds of bytes to send */
    REPLY_CONTENT_LIMIT = 2 << 20,
    REPLY_EVENT_LIMIT = 4 << 20,
    REPLY_BLOCK_LIMIT = 256,
};

enum block_kind { BLOCK_TEXT, BLOCK_THINKING, BLOCK_CALL, BLOCK_OTHER };

/* Its strings are UTF-8. */
struct block {
    enum block_kind kind;
    gint64 index;  /* by which the stream refers to it */
    GString *text; /* of a call, its arguments */
    GString *id, *name, *signature;
    json_t *verbatim; /* what the server wants back as it was sent, or NULL */
};

enum reply_stop { REPLY_OPEN, REPLY_FINISHED, REPLY_CUT_OFF, REPLY_REFUSED };

typedef struct reply Reply;
/* Takes in one event of some API. */
typedef void reply_reader(struct reply *reply, json_t *event);

struct reply {
    GPtrArray *blocks;
    enum reply_stop stop;
    size_t content_size;
    bool closed;  /* the stream's last event came */
    bool counted; /* the server told its usage */
    gint64 input_tokens, cache_read_tokens, cache_write_tokens, output_tokens; /* none includes another */
    char *model; /* that the server says it is from, or NULL */
    char *error; /* as the server put it, or NULL */
    int error_status;
    const char *defect; /* why the reply cannot be used, or NULL; static */

    /* reply.c's own. */
    reply_reader *reader;
    GString *line, *data, *opening;
    size_t wire_size;
    bool streamed, after_return;
};

struct reply *reply_new(reply_reader *reader);
void reply_free(struct reply *reply);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reply, reply_free)

/* False once there is a defect. */
bool reply_feed(struct reply *reply, const char *bytes, size_t size);
/* After the last bytes. A body that was no stream of events becomes the `error`. */
void reply_finish(struct reply *reply);

/* The text of all blocks of a kind, for the caller to free. */
char *reply_join(const struct reply *reply, enum block_kind kind);
bool reply_has_calls(const struct reply *reply);
/* A new reference to a call's arguments, or NULL if they are not a JSON object. */
json_t *block_arguments(const struct block *call);

/* For readers. */
/* The latest block with this index, or NULL. */
struct block *reply_find(const struct reply *reply, gint64 index);
struct block *reply_add(struct reply *reply, enum block_kind kind, gint64 index);
/* Adds to one of a block's strings. `text` may be NULL. */
void reply_append(struct reply *reply, GString *string, const char *text);
void reply_keep(struct reply *reply, struct block *block, json_t *verbatim);
/* Takes a count of tokens, if `usage` has it. */
void reply_count(struct reply *reply, gint64 *tokens, const json_t *usage, const char *key);
