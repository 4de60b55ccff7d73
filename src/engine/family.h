/* The lives of threads, processes and address spaces. */
#pragma once

#include "engine/state.h"

/**
 * Opens the memory of thread `tid`. A space lasts until spaces_collect finds it with no process.
 */
MUST_USE struct error *space_new(struct engine *engine, pid_t tid, struct space **out);
void spaces_collect(struct engine *engine);

/** Asks the main loop to arm or to leave the space. Its threads gather meanwhile. */
void space_schedule(struct space *space, enum chore chore);

/** A process lasts until its last thread is dropped. */
struct process *process_new(struct space *space, pid_t pid);
void process_free(struct process *process);
struct process *process_find(const struct engine *engine, pid_t pid);
struct thread *thread_new(struct process *process, pid_t tid);

/** Forgets a thread that has ended or been let go. Its open calls end as `how` says. */
void thread_drop(struct thread *thread, enum exit_how how);

/** Tells the listener the thread's name, if that is new or has changed. */
void thread_report_name(struct thread *thread);

/** Each serves one kind of stop, and resumes the thread. */
void family_serve_birth(struct thread *parent, struct stop stop);
void family_serve_exec(struct engine *engine, pid_t pid);

/** For a thread at its exit. If it was killed inside a fork, no stop has told of the child. */
void family_serve_last_birth(struct thread *parent);

/** A thread in an exec has been given the id of its process. */
void thread_become_leader(struct thread *thread);

/** Keeps the first stop of a thread that is not known yet, until its parent tells of it. */
void family_park(struct engine *engine, struct stop stop);

/** Lets go of the parked threads that stopped before tick `before`: their parents were killed. */
void family_release_orphans(struct engine *engine, uint64_t before);
