/* needles.h: finds many fixed strings in one pass over a text. Once filled, a set may be searched from any
 * thread. */
#pragma once

#include "spec/text/regex.h"

struct needles *needles_new(void);
void needles_free(struct needles *needles);

/* Copies `text`, unless it is empty or already there. */
void needles_add(struct needles *needles, const char *text);
/* Of GString, in the order in which they were added. */
const GPtrArray *needles_list(const struct needles *needles);

struct needle_match {
    guint index; /* in the list */
    size_t start, end;
};

/* Gives `visit` every match, overlapping ones too, in no set order. Stops and returns true if `visit` does.
 */
bool needles_search(const struct needles *needles, struct subject text,
                    bool (*visit)(void *data, struct needle_match match), void *data);
