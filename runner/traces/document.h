/* document.h: a JSON document that is read once and dropped whole. A large one is laid out in huge pages,
 * since allocating, faulting in and freeing its values one by one costs more than reading them. */
#pragma once

#include "spec/text/arena.h"
#include "spec/text/json.h"

/* NULL if it is not JSON. The result lives in `arena`, and must not be changed. Jansson's allocator is
 * swapped meanwhile, so no other thread may be using Jansson. */
const json_t *document_parse(const char *bytes, size_t size, struct arena *arena);
