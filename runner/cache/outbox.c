#include "runner/cache/outbox.h"

#include "runner/cache/vetting.h"
#include "runner/process/workers.h"

/* In steps of a vetting, each of which takes a few microseconds. A run may take FIRST_CREDIT of them, and one
 * more for each STEP_PRICE that it has lasted. */
enum { FEW_STEPS = 32, FIRST_CREDIT = 4000, STEPS_TO_WAKE_A_THREAD = 50, STEP_PRICE = 300 /* µs */ };

struct outbox {
    const struct plan *plan;
    const struct cache_context *context;
    struct deps_hash *deps_hash;
    GPtrArray *waiting;    /* of struct draft */
    GHashTable *forgotten; /* keys */
    gint64 opened, spent;
    int batches;   /* that are being vetted */
    GQueue writes; /* the first is under way */
    bool is_saving;
};

struct draft {
    struct cache_entry *entry;
    const struct ancestry *ancestry;
};

struct batch {
    struct outbox *outbox;
    GPtrArray *drafts;
    struct vetting *vetting;
    void (*then)(void *data);
    void *data;
};

/* One of: a entry to store, a reason to note, a key to forget, a save, and a call to make afterwards. */
struct write {
    struct outbox *outbox;
    struct cache_entry *entry;
    const struct node *node;
    struct key_parts parts;
    char *reason, *key;
    bool saves;
    void (*then)(void *data);
    void *data;
};

struct outbox *outbox_new(const struct plan *plan, const struct cache_context *context,
                          struct deps_hash *deps_hash) {
    struct outbox outbox = {.plan = plan,
                            .context = context,
                            .deps_hash = deps_hash,
                            .waiting = g_ptr_array_new_with_free_func(g_free),
                            .forgotten = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                            .opened = g_get_monotonic_time()};
    return g_memdup2(&outbox, sizeof outbox);
}

static void do_write(void *data) {
    const struct write *write = data;
    const struct cache_context *context = write->outbox->context;
    if (write->entry)
        cache_entry_store(write->entry);
    if (write->reason)
        key_remember(context->cache, write->node->id, &write->parts, write->reason);
    if (write->key)
        cache_entry_forget(context, write->key);
    if (write->saves)
        cache_flush(context->cache);
}

static void end_write(struct write *write) {
    g_clear_pointer(&write->entry, cache_entry_free);
    g_free(write->reason);
    g_free(write->key);
    write->outbox->is_saving &= !write->saves;
    if (write->then)
        write->then(write->data);
}

static void after_writing(void *data) {
    g_autofree struct write *write = data;
    GQueue *writes = &write->outbox->writes;
    g_queue_pop_head(writes);
    if (writes->length)
        workers_run(do_write, after_writing, g_queue_peek_head(writes));
    end_write(write);
}

static void submit(struct write write) {
    GQueue *writes = &write.outbox->writes;
    if (!writes->length && !write.key && !write.saves &&
        (!write.entry || cache_entry_store_is_brief(write.entry))) {
        do_write(&write);
        end_write(&write);
        return;
    }
    g_queue_push_tail(writes, g_memdup2(&write, sizeof write));
    if (writes->length == 1)
        workers_run(do_write, after_writing, g_queue_peek_head(writes));
}

void outbox_tend(struct outbox *outbox) {
    if (outbox->is_saving || !cache_is_due(outbox->context->cache))
        return;
    outbox->is_saving = true;
    submit((struct write){.outbox = outbox, .saves = true});
}

void outbox_refuse(struct outbox *outbox, const struct node *node, const struct cache_entry *entry,
                   const char *reason) {
    submit((struct write){.outbox = outbox,
                          .node = node,
                          .parts = entry ? *cache_entry_parts(entry) : (struct key_parts){.command = {""}},
                          .reason = g_utf8_make_valid(reason, -1)});
    outbox_tend(outbox);
}

void outbox_forget(struct outbox *outbox, const char *key) {
    g_hash_table_add(outbox->forgotten, g_strdup(key));
    submit((struct write){.outbox = outbox, .key = g_strdup(key)});
}

static void vet(void *data) {
    const struct batch *batch = data;
    for (guint i = 0; i < batch->drafts->len; i++)
        vetting_look(batch->vetting, batch->outbox->context,
                     ((const struct draft *)batch->drafts->pdata[i])->ancestry);
}

static void dispatch(struct batch *batch) {
    struct outbox *outbox = batch->outbox;
    bool was_paid_for = false;
    vetting_judge(batch->vetting, outbox->deps_hash);
    for (guint i = 0; i < batch->drafts->len; i++) {
        const struct draft *draft = batch->drafts->pdata[i];
        g_autofree char *objection = vetting_objection(batch->vetting, outbox->plan, draft->ancestry);
        bool is_wanted = !g_hash_table_contains(outbox->forgotten, cache_entry_key(draft->entry));
        if (is_wanted && objection)
            outbox_refuse(outbox, draft->ancestry->node, draft->entry, objection);
        if (is_wanted && !objection)
            submit((struct write){.outbox = outbox, .entry = draft->entry});
        else
            cache_entry_free(draft->entry);
        was_paid_for |= draft->ancestry->node->prompt != NULL;
    }
    vetting_free(batch->vetting);
    g_ptr_array_unref(batch->drafts);
    outbox_tend(outbox);
    if (was_paid_for)
        submit((struct write){.outbox = outbox, .saves = true, .then = batch->then, .data = batch->data});
    else if (batch->then)
        batch->then(batch->data);
}

static void after_vetting(void *data) {
    g_autofree struct batch *batch = data;
    batch->outbox->batches--;
    batch->outbox->spent += vetting_cost(batch->vetting) + STEPS_TO_WAKE_A_THREAD;
    dispatch(batch);
}

static void vet_waiting(struct outbox *outbox, void (*then)(void *data), void *data) {
    struct batch batch = {outbox, outbox->waiting, vetting_new(), then, data};
    outbox->waiting = g_ptr_array_new_with_free_func(g_free);
    outbox->batches++;
    workers_run(vet, after_vetting, g_memdup2(&batch, sizeof batch));
}

void outbox_store(struct outbox *outbox, struct cache_entry *entry, const struct ancestry *ancestry,
                  void (*then)(void *data), void *data) {
    struct draft *draft = g_memdup2(&(struct draft){entry, ancestry}, sizeof *draft);
    g_hash_table_remove(outbox->forgotten, cache_entry_key(entry));
    if (ancestry->weight <= FEW_STEPS) {
        struct batch alone = {outbox, g_ptr_array_new_with_free_func(g_free), vetting_new(), then, data};
        g_ptr_array_add(alone.drafts, draft);
        vet(&alone);
        dispatch(&alone);
        return;
    }
    g_ptr_array_add(outbox->waiting, draft);
    if (ancestry->node->prompt ||
        outbox->spent < FIRST_CREDIT + (g_get_monotonic_time() - outbox->opened) / STEP_PRICE)
        vet_waiting(outbox, then, data);
    else if (then)
        then(data);
}

void outbox_free(struct outbox *outbox) {
    if (outbox->waiting->len)
        vet_waiting(outbox, NULL, NULL);
    while (outbox->batches || outbox->writes.length)
        g_main_context_iteration(NULL, true);
    g_ptr_array_unref(outbox->waiting);
    g_hash_table_unref(outbox->forgotten);
    g_free(outbox);
}
