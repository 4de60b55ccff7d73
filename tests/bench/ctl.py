"""What a call to libptracer-ctl costs a program that nothing traces."""

from harness import BUILD, ROOT, build_text, run
from harness.measure import alternate, show, show_ratio

SOURCE = r"""
#include <ptracer-ctl.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

int main(int argc, char **argv)
{
    pthread_t (*volatile plain)(void) = pthread_self;
    clock_t began = clock();
    for (long i = 0; i < 50000000; i++)
        argc > 1 ? ptracer_mark(argv[1]) : (void)plain();
    printf("%f\n", (clock() - began) * 1e9 / CLOCKS_PER_SEC / 50000000);
}
"""


def measure() -> None:
    library = BUILD / ".libs" / "libptracer-ctl.so"
    program = build_text("marks.c", SOURCE, f"-I{ROOT}/src/ctl", library,
                         f"-Wl,-rpath,{library.parent}")
    samples = alternate({"ptracer_mark": lambda: float(run(program, "text").out),
                         "pthread_self": lambda: float(run(program).out)})
    show("ptracer_mark, untraced", samples["ptracer_mark"], "ns", at_most=5)
    show_ratio(samples, "ptracer_mark", "pthread_self")
