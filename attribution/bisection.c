#include "attribution/bisection.h"

#include <glib.h>

/* The first try has every change but the node's own. It shows whether the failure is older than the node's
 * work, and that it is no fluke. */
struct bisection bisection_begin(int changes, bool has_own) {
    return (struct bisection){
        .changes = changes, .has_own = has_own, .tried = changes, .culprit = -1, .passing = -1, .stride = 1};
}

void bisection_note(struct bisection *search, bool passed) {
    /* A check that is merely flaky has one more chance to show it. */
    if (search->confirming) {
        search->is_over = true;
        search->culprit = passed ? -1 : search->passing;
        return;
    }
    *(passed ? &search->passing : &search->failing) = search->tried;
    /* A check that needs the node's work never passes without it, so it is tried again with it. */
    if (!passed && !search->tried && search->has_own && !search->with_own) {
        search->with_own = true;
        search->failing = search->changes;
        search->stride = 1;
    }
    if (search->passing == search->changes || !search->failing) {
        search->is_over = true;
    } else if (search->passing < 0) {
        /* From the newest back, since a check may also fail at first, before what it tests is written. */
        search->tried = MAX(search->failing - search->stride, 0);
        search->stride *= 2;
    } else if (search->failing - search->passing > 1) {
        search->tried = (search->passing + search->failing) / 2;
    } else {
        search->confirming = true;
        search->tried = search->failing;
    }
}
