/* provider.h: telling the faults of a model's provider from everything else, by status and by wording. */
#pragma once

#include "spec/event/outcome.h"

/* `status` is 0 where only the text is known. */
enum provider_fault provider_classify(int status, const char *text);
