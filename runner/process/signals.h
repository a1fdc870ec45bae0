/* signals.h: the signals that stop a run: SIGINT, SIGTERM and, unless it is ignored, SIGHUP. */
#pragma once

#include <signal.h>

sigset_t signals_stopping(void);
/* Keeps them for whoever reads them. They stay held, so none cuts the reports short. */
void signals_hold(void);
/* Holds them, and returns a descriptor that they can be read from without blocking. */
int signals_open(void);
