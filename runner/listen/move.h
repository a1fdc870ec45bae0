/* move.h: what a worker does next about the fact that it has claimed. No I/O, no clock.
 * It is asked again after every look at the bus, so a move that failed, or whose answer was lost, needs no
 * memory. */
#pragma once

#include <stdbool.h>

enum work { WORK_NOT_BEGUN, WORK_RUNNING, WORK_PASSED, WORK_FAILED, WORK_STOPPED };

struct situation {
    enum work work;
    bool is_over;   /* the fact is resolved or deleted, or went with a reset */
    bool is_ours;   /* we hold the winning claim */
    bool may_begin; /* it has a try left, and the worker is not leaving */
    bool has_result, told_failure;
    bool renewal_due;
};

enum move {
    MOVE_WAIT,
    MOVE_START,
    MOVE_RENEW,
    MOVE_STOP,
    MOVE_PUBLISH,
    MOVE_RESOLVE,
    MOVE_GIVE_UP,   /* release, and let the try count */
    MOVE_HAND_BACK, /* release, and take the try back */
    MOVE_FORGET,
};

enum move move_next(struct situation now);
