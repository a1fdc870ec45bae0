#include "spec/plan/expansion.h"

bool role_leads(const struct role *role) {
    while (role && g_strcmp0(role->name, TEAM_LEAD) != 0)
        role = role->base;
    return role;
}

bool expansion_allows(const struct expansion *expansion, const struct role *role) {
    const struct role *ceiling = expansion->role;
    if (role_leads(role))
        return expansion->depth < expansion->max_depth;
    return !ceiling || role == ceiling ||
           (!(role->tools & ~ceiling->tools) && !ceiling->output &&
            !(ceiling->writes.items && role->writes.items));
}
