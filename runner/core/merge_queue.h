/* merge_queue.h: brings accepted changes together, one landing at a time: drops those that conflict, checks
 * the rest as a whole, and puts them into the tree or the patch. Whenever one is dropped, it starts over
 * without it. */
#pragma once

#include "runner/core/change_graph.h"
#include "runner/core/output.h"

/* Asked about a node that was failed for breaking a check. If it answers that the node will be repaired,
 * every landing is given up, the last one too. */
struct sender {
    bool (*send_back)(void *data, const struct node *node);
    void *data;
};

/* `jobs` is how many checks the last landing may run at once. */
struct merge_queue *merge_queue_new(struct change_graph *graph, struct output *output, int jobs,
                                    struct sender sender);
void merge_queue_free(struct merge_queue *queue);

/* Takes `changes`, which the command waits for. */
void merge_queue_push(struct merge_queue *queue, GPtrArray *changes, const struct node *command);
/* Takes `changes`, which the command is to run on although they cannot land. They are checked as for a
 * landing. False, and it need not wait, if they have been or no check is due. */
bool merge_queue_vet(struct merge_queue *queue, GPtrArray *changes, const struct node *command);
/* At the end of the run: withholds what still lacks an approval, and lands the rest. */
void merge_queue_push_last(struct merge_queue *queue);
/* A command whose landing is over, whatever came of it; or NULL. */
const struct node *merge_queue_pop(struct merge_queue *queue);
bool merge_queue_is_empty(const struct merge_queue *queue);
/* From now on each landing ends as soon as it can, and what has not landed goes on waiting. */
void merge_queue_halt(struct merge_queue *queue);

/* The answers to its actions. */
void merge_queue_note_fit(struct merge_queue *queue, struct conflict conflict);
void merge_queue_note_job(struct merge_queue *queue, const struct job *job, const struct job_result *result);
void merge_queue_note_landing(struct merge_queue *queue, struct conflict conflict, bool failed);
