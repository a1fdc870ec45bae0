#include "runner/engine/gate.h"

struct visitor {
    bool exclusive;
    void (*admitted)(void *data);
    void *data;
};

static void admit(struct gate *gate) {
    for (const struct visitor *next; (next = g_queue_peek_head(&gate->waiting));) {
        if (next->exclusive ? gate->holders != 0 : gate->holders < 0)
            return;
        g_autofree struct visitor *visitor = g_queue_pop_head(&gate->waiting);
        gate->holders += visitor->exclusive ? -1 : 1;
        visitor->admitted(visitor->data);
    }
}

void gate_enter(struct gate *gate, bool exclusive, void (*admitted)(void *data), void *data) {
    g_queue_push_tail(&gate->waiting,
                      g_memdup2(&(struct visitor){exclusive, admitted, data}, sizeof(struct visitor)));
    admit(gate);
}

void gate_leave(struct gate *gate) {
    gate->holders = MAX(gate->holders - 1, 0);
    admit(gate);
}
