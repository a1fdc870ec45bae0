#include "runner/listen/move.h"

enum move move_next(struct situation now) {
    if (now.work == WORK_RUNNING)
        return !now.is_ours ? MOVE_STOP : now.renewal_due ? MOVE_RENEW : MOVE_WAIT;
    if (now.is_over)
        return MOVE_FORGET;
    if (now.work == WORK_FAILED)
        return now.is_ours && !now.told_failure ? MOVE_PUBLISH : MOVE_GIVE_UP;
    if (!now.is_ours || now.work == WORK_STOPPED)
        return MOVE_HAND_BACK;
    /* Nothing is begun or resolved on a claim that is about to expire. */
    if (now.renewal_due)
        return MOVE_RENEW;
    if (now.has_result)
        return MOVE_RESOLVE;
    if (now.work == WORK_PASSED)
        return MOVE_PUBLISH;
    return now.may_begin ? MOVE_START : MOVE_HAND_BACK;
}
