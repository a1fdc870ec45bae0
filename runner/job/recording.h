/* recording.h: a stored run that stands in for the commands and agents of a new one, so that only its checks
 * and contracts are carried out again. */
#pragma once

#include "runner/store/recorder.h"

typedef struct recording Recording;

/* `source` must outlive it. */
struct recording *recording_new(const struct recorder *source, GError **error);
void recording_free(struct recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

const struct run_state *recording_state(const struct recording *recording);
/* Calls `visit` with each event that the attempt's agent gave, in order. */
bool recording_tell(const struct recording *recording, const struct attempt_state *attempt,
                    void (*visit)(void *data, struct event *event), void *data, GError **error);
