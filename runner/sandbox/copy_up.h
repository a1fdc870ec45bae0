/* copy_up.h: moves a folder of a mounted overlay wholly into the upper layer, where it can be renamed. */
#pragma once

#include <stdbool.h>

/* Each folder that the lower layer has is replaced by a new one with the same entries, mode, times and
 * attributes, so a process that had it open is left in a removed one. On an error, every entry is still at
 * its path. */
bool copy_up_folder(int parent, const char *name);
