/* fact.h: one entry of an AntLegion bus. Anyone may have written it, so its text is never more than data. */
#pragma once

#include "spec/text/json.h"

#define FACT_CLAIM "_.claim"
#define FACT_RELEASE "_.release"
#define FACT_RESOLVE "_.resolve"
#define FACT_TOMBSTONE "_.tombstone"
#define FACT_REGISTRY "sys.registry"

struct fact {
    gint64 seq;
    double received;                /* `recv`: Unix seconds by the bus's clock */
    const char *id, *type, *author; /* never NULL; "" for a type or author that is no string */
    json_t *json;                   /* all of it, as the bus gave it */
};

/* Parses a bus's reply. If it nests too deep for that, what lies below FACT_DEPTH_LIMIT becomes null: a log
 * is for ever, and one fact must not hide all that follow it. */
enum { FACT_DEPTH_LIMIT = 200 };
json_t *fact_parse(const char *bytes, size_t size);
/* It borrows from `json`. False if that lacks a `seq` or an `id`. */
bool fact_read(json_t *json, struct fact *fact);
/* NULL if it has no such ref. */
const char *fact_ref(const struct fact *fact, const char *key);
/* Whether it belongs to the protocol (`_.*` and `sys.*`), and so is nobody's task. */
bool fact_is_mechanical(const struct fact *fact);
