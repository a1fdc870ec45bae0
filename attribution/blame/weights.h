/* weights.h: written by `make blame-weights`; do not edit. Hundredths of log-odds, fitted to
 * 102 runs of Who&When (Zhang et al., ICML 2025) with a ridge penalty of 4. */
#pragma once

enum {
    WEIGHT_LATE = 11,
    WEIGHT_AGENT_LATE = -19,
    WEIGHT_FIRST_WORK = 17,
    WEIGHT_FIRST_WORKER = 54,
    WEIGHT_AGENT_STEPS = -17,
    WEIGHT_RESTATES = -78,
    WEIGHT_ASKED = 3,
    WEIGHT_THOUGHT = -2,
    WEIGHT_DELEGATES = 9,
    WEIGHT_LONG = 67,
    WEIGHT_ACTS = 25,
    WEIGHT_FIRST_ACT = 43,
    WEIGHT_FAILS = 38,
    WEIGHT_EMPTY_RESULT = 33,
    WEIGHT_NEW_FIGURES = 62,
    WEIGHT_SOURCE = 48,
    WEIGHT_GUESSES = 17,
    WEIGHT_INTENDS = 44,
};
