/* `fleetrun bus`: one action on an AntLegion bus. */
#include "runner/bus/actions.h"
#include "runner/cli/cli.h"
#include "runner/session/session.h"
#include "spec/text/text.h"

#include <stdio.h>
#include <string.h>

enum { FIELD_LIMIT = 200 };

/* Each value from the bus passes through here, so none can move the cursor or start a line. */
static void print_field(const char *before, const json_t *value, size_t limit) {
    g_autoptr(GString) plain = g_string_new(NULL), printable = g_string_new(NULL);
    if (value)
        json_append_plain(plain, value);
    text_append_printable(printable, g_strdelimit(plain->str, "\n\t", ' '));
    g_autofree char *line = text_one_line(printable->str, limit);
    printf("%s%s", before, line);
}

static void print_member(const char *before, const json_t *object, const char *key) {
    print_field(before, json_object_get(object, key), FIELD_LIMIT);
}

static void print_ping(const json_t *result) {
    print_member("protocol ", result, "protocol");
    printf(", %" G_GINT64_FORMAT " fact%s, claims last %g s\n", json_count(result, "head_seq"),
           plural(json_count(result, "head_seq")),
           json_number_value(json_object_get(result, "claim_timeout")));
}

static void print_roster(const json_t *result) {
    const json_t *workers = json_object_get(result, "workers");
    for (size_t i = 0; i < json_array_size(workers); i++) {
        const json_t *worker = json_array_get(workers, i);
        print_member(json_flag(worker, "alive") ? "alive   " : "silent  ", worker, "author");
        printf("  seen %" G_GINT64_FORMAT " s ago", json_count(worker, "silent_seconds"));
        print_member("  takes ", worker, "interests");
        putchar('\n');
    }
}

static void print_receipt(const json_t *result) {
    print_member("", result, "id");
    putchar('\n');
}

static void print_facts(const json_t *facts, const char *indent) {
    for (size_t i = 0; i < json_array_size(facts); i++) {
        const json_t *fact = json_array_get(facts, i);
        const char *id = json_text(fact, "id") ?: "";
        printf("%s%" G_GINT64_FORMAT "  %.*s", indent, json_count(fact, "seq"),
               (int)MIN(strspn(id, "0123456789abcdef"), SHORT_ID), id);
        print_member("  ", fact, "type");
        print_member("  ", fact, "author");
        print_member("  ", fact, "payload");
        putchar('\n');
    }
}

static void print_query(const json_t *result) {
    print_facts(json_object_get(result, "facts"), "");
    if (json_flag(result, "at_limit"))
        (void)fputs("there may be more: use --since or --limit\n", stderr);
}

static void print_state(const json_t *result) {
    print_member("", result, "state");
    if (json_text(result, "owner"))
        print_member(" by ", result, "owner");
    putchar('\n');
    if (json_is_false(json_object_get(result, "done")))
        (void)fputs("that did not count: this author does not hold the claim\n", stderr);
}

static void print_causation(const json_t *result) {
    if (json_text(result, "missing")) {
        print_member("not on the bus: ", result, "missing");
        putchar('\n');
    }
    print_facts(json_object_get(result, "chain"), "");
    print_facts(json_object_get(result, "descendants"), "  ");
}

static const struct verb {
    const char *name, *usage;
    const char *subject; /* the key of its first argument; a second is the payload */
    int least, most;
    bus_action *action;
    void (*print)(const json_t *result);
} verbs[] = {
    {"ping", "", NULL, 0, 0, action_ping, print_ping},
    {"roster", "", NULL, 0, 0, action_roster, print_roster},
    {"publish", " TYPE [PAYLOAD]", "type", 1, 2, action_publish, print_receipt},
    {"query", " [TYPE]", "type", 0, 1, action_query, print_query},
    {"claim", " ID", "id", 1, 1, action_claim, print_state},
    {"release", " ID", "id", 1, 1, action_release, print_state},
    {"resolve", " ID [PAYLOAD]", "id", 1, 2, action_resolve, print_state},
    {"state", " ID", "id", 1, 1, action_state, print_state},
    {"causation", " ID", "id", 1, 1, action_causation, print_causation},
};

static const struct verb *find_verb(const char *name, int count) {
    g_autoptr(GString) known = g_string_new(NULL);
    for (const struct verb *verb = verbs; verb < verbs + G_N_ELEMENTS(verbs); verb++) {
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", verb->name);
        if (!g_str_equal(verb->name, name))
            continue;
        if (count >= verb->least && count <= verb->most)
            return verb;
        cli_fail(EXIT_USAGE, "too %s arguments" HINT "usage: fleetrun bus %s%s",
                 count < verb->least ? "few" : "many", name, verb->usage);
        return NULL;
    }
    cli_fail(EXIT_USAGE, "there is no action '%s'" HINT "use one of: %s", name, known->str);
    return NULL;
}

static bool add_payload(json_t *arguments, const char *text, GError **error) {
    json_t *payload = json_parse(text, strlen(text), NULL);
    json_object_set_new(arguments, "payload", payload);
    return json_is_object(payload) ||
           fail(error, "the payload is no JSON object" HINT "write it like '{\"target\": \"all\"}'");
}

static bool add_refs(json_t *arguments, GStrv pairs, GError **error) {
    json_t *refs = json_object();
    json_object_set_new(arguments, "refs", refs);
    for (; *pairs; pairs++) {
        g_auto(GStrv) parts = g_strsplit(*pairs, "=", 2);
        if (g_strv_length(parts) != 2 || !*parts[0] || !*parts[1] ||
            json_object_set_new(refs, parts[0], json_string(parts[1])) != 0)
            return fail(error, "--ref takes KEY=VALUE" HINT "write it like --ref parent=ID");
    }
    return true;
}

static bool add_text(json_t *arguments, const char *key, const char *text, GError **error) {
    return !text || json_object_set_new(arguments, key, json_string(text)) == 0 ||
           fail(error, "the value for `%s` is not UTF-8", key);
}

static bool add_count(json_t *arguments, const char *key, const char *text, gint64 least, GError **error) {
    gint64 count = 0;
    if (text && !g_ascii_string_to_signed(text, 10, least, G_MAXINT64, &count, NULL))
        return fail(error, "--%s takes a whole number, %" G_GINT64_FORMAT " or more", key, least);
    json_object_set_new(arguments, key, json_integer(count));
    return true;
}

static bool find_settings(struct session *session, const char *url, struct bus_settings *settings) {
    if (!url == !session->fleet)
        return !cli_fail(EXIT_USAGE, "name one bus" HINT "pass either --url URL or --fleet FILE");
    if (url) {
        *settings = (struct bus_settings){.url = url};
        return is_web_address(url) ||
               !cli_fail(EXIT_USAGE, "--url is no http or https address without a password");
    }
    session->to_inspect = true;
    session_idle(session, "(bus)");
    if (!session_read_options(session) || !session_load(session))
        return false;
    *settings = session->plan->fleet.bus;
    return settings->url || !cli_fail(EXIT_USAGE, "the fleet has no bus" HINT "add `bus: http://HOST:PORT`");
}

static void print_json(const json_t *value) {
    g_autoptr(GString) out = g_string_new(NULL);
    json_put(out, NULL, value);
    puts(out->str);
}

static int perform(const struct verb *verb, const struct bus_settings *settings, const json_t *arguments,
                   bool json) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Bus) bus = bus_new(settings, &error);
    g_autoptr(json_t) result = bus ? action_run(verb->action, bus, arguments, &error) : NULL;
    if (!result && error->domain != BUS_ERROR)
        return cli_fail(EXIT_USAGE, "%s", error->message);
    if (!result) {
        result = json_pack("{ss ss}", "failure", bus_failure_name(error), "message", error->message);
        if (json)
            print_json(result);
        return cli_fail(EXIT_FAULT, "%s: %s", bus_failure_name(error), error->message);
    }
    (json ? print_json : verb->print)(result);
    if (!cli_flush())
        return EXIT_FAULT;
    return json_is_false(json_object_get(result, "done")) ? EXIT_FAILED : EXIT_PASSED;
}

int command_bus(int argc, char **argv) {
    g_auto(Session) session = {0};
    g_autofree char *url = NULL, *author = NULL, *by = NULL, *since = NULL, *limit = NULL;
    g_auto(GStrv) refs = NULL;
    gboolean json = false;
    const GOptionEntry entries[] = {
        {"url", 0, 0, G_OPTION_ARG_STRING, &url, "Use the bus at this address", "URL"},
        {"fleet", 0, 0, G_OPTION_ARG_FILENAME, &session.fleet, "Use this fleet's bus", "FILE"},
        {"author", 0, 0, G_OPTION_ARG_STRING, &author, "Write under this name", "NAME"},
        {"ref", 0, 0, G_OPTION_ARG_STRING_ARRAY, &refs, "A ref to publish with, or to query by", "KEY=VALUE"},
        {"by", 0, 0, G_OPTION_ARG_STRING, &by, "Query only this author's facts", "NAME"},
        {"since", 0, 0, G_OPTION_ARG_STRING, &since, "Query only facts after this position", "SEQ"},
        {"limit", 0, 0, G_OPTION_ARG_STRING, &limit, "Query at most N facts (default: 100)", "N"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &json, "Print the result as JSON", NULL},
        G_OPTION_ENTRY_NULL,
    };
    const struct usage_text usage = {
        "ACTION [ARGUMENT…]",
        "Reads and writes an AntLegion bus. The actions are ping, roster, publish TYPE [PAYLOAD],\n"
        "query [TYPE], claim ID, release ID, resolve ID [PAYLOAD], state ID and causation ID.",
        1, 3};
    const struct verb *verb = cli_parse(&argc, &argv, entries, usage) ? find_verb(argv[1], argc - 2) : NULL;
    struct bus_settings settings = {0};
    if (!verb || !find_settings(&session, url, &settings))
        return EXIT_USAGE;
    bool queries = verb->action == action_query;
    if (!queries && (by || since || limit || (refs && verb->action != action_publish)))
        return cli_fail(EXIT_USAGE,
                        "--by, --since and --limit are for query, and --ref for query and publish");
    settings.author = author ?: settings.author;
    g_autoptr(json_t) arguments = json_object();
    g_autoptr(GError) error = NULL;
    if (!add_text(arguments, verb->subject, argv[2], &error) || !add_text(arguments, "by", by, &error) ||
        (argc > 3 && !add_payload(arguments, argv[3], &error)) ||
        (refs && !add_refs(arguments, refs, &error)) || !add_count(arguments, "since", since, 0, &error) ||
        !add_count(arguments, "limit", limit, 1, &error))
        return cli_fail(EXIT_USAGE, "%s", error->message);
    return perform(verb, &settings, arguments, json);
}
