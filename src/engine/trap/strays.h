/*
 * Signals that tracing has sent astray. A signal for a process wakes one thread, the first if it
 * can. But that thread is passed over while it is stopped, and any thread that we resume takes
 * what is pending. So a handler can run in the wrong thread, and a wait can fail for nothing.
 */
#pragma once

#include "engine/trap/sites.h"

/**
 * At a signal's stop. Returns true if it has been sent on to the thread that should have had it.
 */
bool strays_redirect(struct thread *thread, int number);

/** Sends the thread a signal, which will show `info` when it arrives. */
void strays_resend(struct thread *thread, const siginfo_t *info);

/** At a signal's stop: if it was sent again, puts back its own information. */
void strays_arrive(struct thread *thread, int number);

/**
 * For a thread at a hit on the path that a wait takes when it fails. Returns true if it has resumed
 * the thread, to wait on or to come here again.
 */
bool strays_serve_failure(struct thread *thread, const struct site *site);
