/*
 * How libptracer-ctl reaches a tracer. Each of its calls passes through one of these exported
 * functions, which do nothing; a tracer probes them in any image that defines them. Programs link
 * the library, so the names and the argument never change.
 */
#pragma once

#define CTL_HOOK_START "ptracer_hook_start"
#define CTL_HOOK_STOP "ptracer_hook_stop"
#define CTL_HOOK_SESSION_START "ptracer_hook_session_start"
#define CTL_HOOK_SESSION_STOP "ptracer_hook_session_stop"
#define CTL_HOOK_MARK "ptracer_hook_mark" /* arg1 is the text, and never null */

/** A longer mark is cut. */
#define CTL_MAX_MARK 4096
