/* traits.h: the facts about an edit that follow from its contents, for verify/writes.c to judge. */
#pragma once

#include "spec/event/change.h"
#include "spec/text/mask.h"

/* Of `enum edit_trait`. A side with no file is empty. */
unsigned traits_of(const struct edit *edit, struct subject before, struct subject after,
                   const struct mask *mask);
