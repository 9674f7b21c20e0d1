/* Three GPUs that are really the CPU, so that what several GPUs take is tested without them. */
#pragma once

#include "comm/devices.h"

enum { STAND_INS = 3 };

extern unsigned full_stand_ins; /* a bit each */
extern size_t stand_in_memory;  /* of each, which it reports but does not enforce */

/* Starts and awaits them. With `has_nccl`, that is mock_nccl.c. */
cd_devices *start_stand_ins(cd_device_options options, bool has_nccl, cd_error *err);
