#include "runner/agents/adapter.h"

const struct adapter gemini_adapter = {0};
