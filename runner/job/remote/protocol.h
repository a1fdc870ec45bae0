/* protocol.h: what passes between the coordinator and the worker that a launcher starts.
 *
 * The worker reads its job, one line of JSON, from stdin; so no secret is in a command line or a file. Any
 * further byte asks it to stop, and the end of stdin means that the coordinator is gone. It prints lines that
 * start with one of the words below; a launcher may print others. Last, it writes its result record into the
 * run's folder. */
#pragma once

#define REMOTE_COMMAND "__attempt"

#define REMOTE_ALIVE "fleetrun-alive "     /* at once, and then every few seconds */
#define REMOTE_EVENT "fleetrun-event "     /* an event of the attempt's */
#define REMOTE_SECRET "fleetrun-output "   /* its output as a JSON string, if that held a secret */
#define REMOTE_REFUSAL "fleetrun-refusal " /* why no attempt can run there, as a JSON string */

enum { REMOTE_ALIVE_SECONDS = 5, REMOTE_SILENCE_SECONDS = 30 };
