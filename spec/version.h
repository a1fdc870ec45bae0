#pragma once

#define FLEETRUN_VERSION "0.1.0"
