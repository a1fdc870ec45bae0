#include "runner/agents/adapter.h"

const struct adapter codex_adapter = {0};
