/* SPDX-License-Identifier: MIT */

/*
 * Lets a program steer the ptracer that traces it. Untraced, each call does nothing. Any thread may
 * call them, and none changes errno. See libptracer-ctl(3).
 */
#ifndef PTRACER_CTL_H
#define PTRACER_CTL_H

/** A mark of more bytes than this is cut. */
#define PTRACER_MARK_MAX 4096

#ifdef __cplusplus
extern "C" {
#endif

/** Resumes recording, like --trace=on. In force when it returns. */
void ptracer_start(void);

/** Pauses recording, like --trace=off. In force when it returns. */
void ptracer_stop(void);

/** Opens the next session, like --session=start. */
void ptracer_session_start(void);

/** Finishes the open session, like --session=stop. */
void ptracer_session_stop(void);

/** Puts `text` in the trace, at this moment of the calling thread. */
void ptracer_mark(const char *text);

#ifdef __cplusplus
}
#endif

#endif
