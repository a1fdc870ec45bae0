#include "runner/agents/adapter.h"

const struct adapter direct_adapter = {0};
