/* mask.h: replaces secrets with *** in text and in streams. Every function takes NULL for no secrets.
 * Once filled, a mask may be used from any thread. */
#pragma once

#include "spec/text/json.h"
#include "spec/text/regex.h"

#define MASKED "***"

typedef struct mask Mask;

/* Adds the secret in all its forms (see secret_forms.h). Creates *mask if need be. */
void mask_add(struct mask **mask, const char *secret);
/* The secrets as they were added, and NULL after the last. */
const char *mask_secret(const struct mask *mask, guint index);
void mask_free(struct mask *mask);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mask, mask_free)

bool mask_finds(const struct mask *mask, struct subject text);
/* Whether `after` holds some secret more often than `before` does. */
bool mask_adds(const struct mask *mask, struct subject before, struct subject after);
/* A masked copy, or NULL if there was nothing to mask. */
char *mask_text(const struct mask *mask, const char *text);
json_t *mask_json(const struct mask *mask, const json_t *value);
/* The first and last `half` bytes of a text of any size, masked, with no secret showing at a cut. */
GString *mask_ends(const struct mask *mask, struct subject text, size_t half);

/* Masks a stream that comes in pieces. Start with only `mask` set. */
struct mask_stream {
    const struct mask *mask;
    GString *raw, *masked;
    size_t settled; /* of `raw`, by the last call */
    size_t covered; /* how much of what is held back belongs to a secret that is already masked */
    bool found;
};

struct masked_piece {
    struct subject raw, masked; /* valid until the next call */
};

/* Holds back whatever may be the start of a secret, unless this piece is the `last`. */
struct masked_piece mask_stream_feed(struct mask_stream *stream, const char *bytes, size_t size, bool last);
void mask_stream_clear(struct mask_stream *stream);
