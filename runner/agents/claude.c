#include "runner/agents/adapter.h"

const struct adapter claude_adapter = {0};
