#include "runner/agents/adapter.h"

const struct adapter opencode_adapter = {0};
