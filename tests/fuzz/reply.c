/* Both APIs survive any reply, and whatever they make of it can be sent back to the server. */
#include "tests/fuzz/fuzz.h"

#include "runner/agents/model/api.h"
#include "runner/agents/model/markup.h"

static void check_reply(const struct api *api, const char *bytes, size_t size) {
    g_autoptr(Reply) reply = reply_new(api->read_event);
    reply_feed(reply, bytes, size / 3);
    reply_feed(reply, bytes + size / 3, size - size / 3);
    reply_finish(reply);
    g_autoptr(json_t) message = api->recall(reply);
    g_autofree char *text = reply_join(reply, BLOCK_TEXT);
    g_assert(message && g_utf8_validate(text, -1, NULL) && g_utf8_validate(reply->error ?: "", -1, NULL));
    markup_is_all(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* The seeds are lines of JSON, so each line is also tried as an event. */
    g_autoptr(GString) events = g_string_new_len((const char *)data, (gssize)size);
    g_string_replace(events, "\n", "\n\ndata: ", 0);
    g_string_append(g_string_prepend(events, "data: "), "\n\n");
    const struct api *apis[] = {&openai_api, &anthropic_api};
    for (size_t i = 0; i < G_N_ELEMENTS(apis); i++) {
        check_reply(apis[i], (const char *)data, size);
        check_reply(apis[i], events->str, events->len);
    }
    return 0;
}
