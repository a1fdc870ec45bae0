#include "runner/agents/adapter.h"

const struct adapter dsh_adapter = {0};
