/*
 * The commands that read sessions. argv[0] is the command's name. Each says its own errors and
 * returns an exit status, and may be called any number of times, from one thread at a time.
 */
#pragma once

int replay_main(int argc, char **argv);
int report_main(int argc, char **argv);
int graph_main(int argc, char **argv);
int info_main(int argc, char **argv);
int export_main(int argc, char **argv);

/** Makes the command that is running return soon. Safe in a signal handler. */
void read_interrupt(void);
