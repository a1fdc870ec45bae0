/* `fleetrun schema`: prints one of the files in schemas/, which the assembler copies into the binary. */
#include "runner/cli/cli.h"

#include <stdio.h>

#define EMBED(name)                                                                                          \
    __asm__(".pushsection .rodata\n"                                                                         \
            ".globl " #name "_schema\n" #name "_schema:\n"                                                   \
            ".incbin \"schemas/" #name ".schema.json\"\n"                                                    \
            ".byte 0\n"                                                                                      \
            ".popsection");                                                                                  \
    extern const char name##_schema[] __attribute__((visibility("hidden")))

EMBED(plan);
EMBED(fleet);
EMBED(event);
EMBED(report);

static const struct {
    const char *name, *text;
} schemas[] = {
    {"plan", plan_schema},
    {"fleet", fleet_schema},
    {"event", event_schema},
    {"report", report_schema},
};

int command_schema(int argc, char **argv) {
    const struct usage_text usage = {"NAME", "Prints the JSON Schema of a plan, fleet, event or report.", 1,
                                     1};
    if (!cli_parse(&argc, &argv, (const GOptionEntry[]){G_OPTION_ENTRY_NULL}, usage))
        return EXIT_USAGE;
    for (size_t i = 0; i < G_N_ELEMENTS(schemas); i++) {
        if (g_str_equal(argv[1], schemas[i].name)) {
            (void)fputs(schemas[i].text, stdout);
            return cli_flush() ? EXIT_PASSED : EXIT_FAULT;
        }
    }
    return cli_fail(EXIT_USAGE, "unknown schema '%s'" HINT "use one of: plan, fleet, event, report", argv[1]);
}
