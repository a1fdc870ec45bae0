/* traits.h: the facts about an edit that follow from its contents. */
#pragma once

#include "spec/event/change.h"
#include "spec/text/mask.h"

/* Of `enum edit_trait`. A side with no file is NULL. */
unsigned traits_of(const struct edit *edit, GBytes *old, GBytes *new, const struct mask *mask);
