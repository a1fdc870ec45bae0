/* bisection.h: the search for the change that turned a check from pass to fail. It only says what to try
 * next: the caller runs the check, and reports whether it passed. */
#pragma once

#include <stdbool.h>

struct bisection {
    int changes;  /* that came before the node's work, in order */
    bool has_own; /* the node made a change too */

    int tried;     /* the next try holds the first so many changes */
    bool with_own; /* and the node's own on top */
    bool is_over;
    int culprit; /* once it is over: the index of the change, or -1 if none is to blame */

    int passing, failing, stride;
    bool confirming;
};

struct bisection bisection_begin(int changes, bool has_own);
void bisection_note(struct bisection *search, bool passed);
