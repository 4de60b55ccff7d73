/* `ptracer list`: what can be traced in a file or a process. */
#pragma once

/** `argv[0]` is "list". Returns the exit status. */
int list_main(int argc, char **argv);
