/* Threads that work in the background. */
#pragma once

#include "base/error.h"

#include <pthread.h>

/** Starts a thread that blocks every signal, so that each goes to the thread that awaits it. */
MUST_USE struct error *spawn_thread(void *run(void *), void *context, pthread_t *out);
