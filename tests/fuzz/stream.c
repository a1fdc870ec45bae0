/* Every adapter survives any output, and each event that it makes can be judged, stored and read back. */
#include "tests/fuzz/fuzz.h"

#include "runner/agents/stream.h"
#include "verify/contract.h"

static void check_event(void *contract, struct event *event) {
    g_assert(event_is_from_agent(event));
    contract_observe(contract, event);
    g_autoptr(GString) line = g_string_new(NULL);
    event_encode(event, line);
    g_autoptr(json_t) stored = event_parse(line->str, line->len, &(struct event){0});
    g_assert(g_utf8_validate_len(line->str, line->len, NULL) && stored);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (int kind = 0; kind < AGENT_KINDS; kind++) {
        struct agent agent = {
            .name = "fuzz", .uses = kind, .output = OUTPUT_EVENTS, .price = {size % 2, 1, 1}};
        struct contract *contract = contract_new(&role_unrestricted);
        struct agent_stream *stream =
            stream_new(&(struct assignment){.agent = &agent}, &role_unrestricted, check_event, contract);
        for (enum channel channel = 0; channel < CHANNELS; channel++) {
            stream_feed(stream, channel, (const char *)data, size / 3);
            stream_feed(stream, channel, (const char *)data + size / 3, size - size / 3);
        }
        stream_finish(stream);
        stream_free(stream);
        contract_free(contract);
    }
    return 0;
}
