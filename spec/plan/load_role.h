/* load_role.h: reads roles. One that extends another may only narrow it. */
#pragma once

#include "spec/plan/form.h"

value_reader read_roles; /* into the plan's fleet */
value_reader read_role;  /* by name or inline, into a pointer */
