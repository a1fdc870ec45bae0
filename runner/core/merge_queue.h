/* merge_queue.h: brings accepted changes together, one landing at a time: merges them, checks them as a
 * whole, and puts them into the tree, the patch or a branch. One that conflicts is failed or sent back, and
 * the landing starts over without it. Each function that is given changes takes them. */
#pragma once

#include "runner/core/change_graph.h"
#include "runner/core/output.h"
#include "runner/core/schedule.h"

/* Told of a node that is to have another attempt. Every landing is then given up, the last one too. */
struct sender {
    void (*send_back)(void *data, const struct node *node);
    void *data;
};

/* Its checks borrow slots from `schedule`. */
struct merge_queue *merge_queue_new(struct change_graph *graph, struct output *output,
                                    struct schedule *schedule, struct sender sender);
void merge_queue_free(struct merge_queue *queue);

/* The node waits for the changes to land, or to get their branches. Those that wait together land together.
 */
void merge_queue_push(struct merge_queue *queue, GPtrArray *changes, const struct node *node);

enum vetting { VET_MERGE, VET_CHECKS };
/* The node is to work on the changes although they have not landed. True if it must wait while they are
 * merged, and perhaps checked. Otherwise *clash says why they cannot go together, or is NULL. */
bool merge_queue_vet(struct merge_queue *queue, GPtrArray *changes, const struct node *node,
                     enum vetting vetting, const char **clash);

/* Once nothing else can go on: lands all that has its reviewers' approval. With `is_over`, it withholds the
 * rest. */
void merge_queue_close(struct merge_queue *queue, bool is_over);
/* The run goes on after all. The queue must be empty. */
void merge_queue_reopen(struct merge_queue *queue);

/* Begins the next landing if it can, and says whether it did. Each landing may check all that landed before
 * it, so once they have cost a run of the checks for each agent, commands wait until no agent is at work. */
bool merge_queue_begin(struct merge_queue *queue, bool agents_are_idle);
/* Whether only that keeps it from beginning one. */
bool merge_queue_awaits_agents(const struct merge_queue *queue);
/* A node whose wait is over, whatever came of it; or NULL. */
const struct node *merge_queue_pop(struct merge_queue *queue);
bool merge_queue_is_empty(const struct merge_queue *queue);
/* From now on each landing ends as soon as it can, and what has not landed goes on waiting. */
void merge_queue_halt(struct merge_queue *queue);

/* The answers to its actions. */
void merge_queue_note_fit(struct merge_queue *queue, const struct fit *fit);
void merge_queue_note_job(struct merge_queue *queue, const struct job *job, const struct job_result *result);
void merge_queue_note_landing(struct merge_queue *queue, struct landing_result result);
void merge_queue_note_delivery(struct merge_queue *queue, struct delivery delivery);
