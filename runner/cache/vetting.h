/* vetting.h: whether the outputs of some nodes' ancestors still lie as those nodes' keys have them. No one
 * can set a ctime back, so one look covers all the time before it, and serves any number of nodes. */
#pragma once

#include "runner/cache/deps_hash.h"

struct vetting *vetting_new(void);
void vetting_free(struct vetting *vetting);

/* These two block, and may be in any one thread. `ancestry` is from deps_hash_trace. */
void vetting_look(struct vetting *vetting, const struct cache_context *context,
                  const struct ancestry *ancestry);
/* The steps taken so far: files and needs. */
gint64 vetting_cost(const struct vetting *vetting);

/* On the main loop, after the last look. */
void vetting_judge(struct vetting *vetting, struct deps_hash *deps_hash);
/* Then: why the node's result is not what its key stands for, for the caller to free; or NULL. */
char *vetting_objection(const struct vetting *vetting, const struct plan *plan,
                        const struct ancestry *ancestry);
