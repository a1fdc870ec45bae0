#include "spec/plan/command.h"

#include <string.h>

const char *variables_get(struct variables variables, const char *name) {
    for (int i = variables.count; i-- > 0;)
        if (strcmp(variables.items[i].name, name) == 0)
            return variables.items[i].value;
    return NULL;
}

bool strings_have(struct strings strings, const char *text) {
    for (int i = 0; i < strings.count; i++)
        if (strcmp(strings.items[i], text) == 0)
            return true;
    return false;
}
