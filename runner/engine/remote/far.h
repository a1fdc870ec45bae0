/* far.h: the hidden command that a launcher starts. It runs one attempt through the same pipeline as the
 * coordinator would, as protocol.h describes. */
#pragma once

#include "runner/engine/remote/protocol.h"

int far_main(int argc, char **argv);
