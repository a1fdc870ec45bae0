/* protocol.h: what passes between the coordinator and the far side of a launcher.
 *
 * The far side reads its job, one line of JSON, from stdin; so no secret is in a command line or a file. Any
 * further byte asks it to stop, and the end of stdin means that the coordinator is gone. It prints lines that
 * start with one of the words below; a launcher may print others. Last, it writes its result record into the
 * run's folder. */
#pragma once

#define FAR_COMMAND "__attempt"

#define FAR_ALIVE "fleetrun-alive "     /* at once, and then every few seconds */
#define FAR_EVENT "fleetrun-event "     /* an event of the attempt's */
#define FAR_SECRET "fleetrun-output "   /* its output as a JSON string, if that held a secret */
#define FAR_REFUSAL "fleetrun-refusal " /* why no attempt can run there, as a JSON string */

enum { FAR_ALIVE_SECONDS = 5, FAR_SILENCE_SECONDS = 30 };
