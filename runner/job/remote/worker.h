/* worker.h: the hidden command that a launcher starts. It runs one attempt through the same pipeline as the
 * coordinator would, as protocol.h describes. */
#pragma once

#include "runner/job/remote/protocol.h"

int remote_worker_main(int argc, char **argv);
