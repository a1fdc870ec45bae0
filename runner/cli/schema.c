/* `fleetrun schema`: prints one of the files in schemas/, which the assembler copies into the binary. */
#include "runner/cli/cli.h"

#include "spec/text/embed.h"

#include <stdio.h>

EMBED(plan_schema, "schemas/plan.schema.json");
EMBED(fleet_schema, "schemas/fleet.schema.json");
EMBED(event_schema, "schemas/event.schema.json");
EMBED(report_schema, "schemas/report.schema.json");

static const struct {
    const char *name, *text;
} schemas[] = {
    {"plan", plan_schema},
    {"fleet", fleet_schema},
    {"event", event_schema},
    {"report", report_schema},
};

int command_schema(int argc, char **argv) {
    const struct usage_text usage = {"plan|fleet|event|report",
                                     "Prints the JSON Schema of a plan, fleet, event or report.", 1, 1};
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
