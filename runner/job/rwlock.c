#include "runner/job/rwlock.h"

struct visitor {
    bool exclusive;
    void (*admitted)(void *data);
    void *data;
};

static void admit(struct rwlock *lock) {
    for (const struct visitor *next; (next = g_queue_peek_head(&lock->waiting));) {
        if (next->exclusive ? lock->holders != 0 : lock->holders < 0)
            return;
        g_autofree struct visitor *visitor = g_queue_pop_head(&lock->waiting);
        lock->holders += visitor->exclusive ? -1 : 1;
        visitor->admitted(visitor->data);
    }
}

void rwlock_enter(struct rwlock *lock, bool exclusive, void (*admitted)(void *data), void *data) {
    g_queue_push_tail(&lock->waiting,
                      g_memdup2(&(struct visitor){exclusive, admitted, data}, sizeof(struct visitor)));
    admit(lock);
}

void rwlock_leave(struct rwlock *lock) {
    lock->holders = MAX(lock->holders - 1, 0);
    admit(lock);
}
