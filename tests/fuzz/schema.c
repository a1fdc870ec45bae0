/* The input is an array: a schema, then instances. A refusal has a hint, a fault has a message, and `not`
 * turns the verdict round, though it takes the path that records no faults. */
#include "tests/fuzz/fuzz.h"

#include "spec/schema/schema.h"
#include "spec/text/failure.h"

#include <string.h>

static enum schema_result judge(const struct schema *schema, const json_t *instance) {
    g_autofree char *why = NULL;
    enum schema_result result = schema_validate(schema, instance, &why);
    g_assert(result == SCHEMA_VALID ? !why : why && *why && g_utf8_validate(why, -1, NULL));
    return result;
}

/* With an $id of its own, the schema's references mean the same inside another. */
static struct schema *negate(json_t *document) {
    g_autoptr(json_t) inner = json_copy(document);
    if (json_is_object(inner) && !json_object_get(inner, "$id"))
        json_object_set_new(inner, "$id", json_string("urn:inner"));
    g_autoptr(json_t) outer = json_pack("{sO}", "not", inner);
    return schema_compile(outer, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(json_t) input = json_read((const char *)data, size, JSON_DEPTH_LIMIT);
    json_t *document = json_array_get(input, 0);
    if (!document)
        return 0;
    g_autoptr(GError) error = NULL;
    g_autoptr(Schema) schema = schema_compile(document, &error);
    if (!schema) {
        g_assert(strstr(error->message, HINT) && g_utf8_validate(error->message, -1, NULL));
        return 0;
    }
    g_autoptr(Schema) opposite = negate(document);
    for (size_t i = 1; i < json_array_size(input); i++) {
        enum schema_result result = judge(schema, json_array_get(input, i));
        if (result == SCHEMA_GAVE_UP)
            break;
        g_assert(!opposite || judge(opposite, json_array_get(input, i)) != result);
    }
    return 0;
}
