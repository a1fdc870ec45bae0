/* mast.h: the 14 failure modes of MAST (Cemri et al., "Why Do Multi-Agent LLM Systems Fail?",
 * arXiv:2503.13657). */
#pragma once

enum mast_code {
    FM_1_1,
    FM_1_2,
    FM_1_3,
    FM_1_4,
    FM_1_5,
    FM_2_1,
    FM_2_2,
    FM_2_3,
    FM_2_4,
    FM_2_5,
    FM_2_6,
    FM_3_1,
    FM_3_2,
    FM_3_3,
    MAST_MODES,
};

struct mast_mode {
    const char *code, *name;
    double share;           /* of the failures in the paper, in per cent */
    const char *definition; /* one sentence */
    const char *remedy;     /* a change to make in the plan */
};

extern const struct mast_mode mast_modes[MAST_MODES];
