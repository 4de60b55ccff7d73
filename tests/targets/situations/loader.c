/* Loads and unloads builds of plugin.c, which lie in lib/ beside it and take each other's place. */
#include "hazard.h"

#include <dlfcn.h>

static const struct plugin {
    const char *file, *function;
    long addend;
} alpha = {"libalpha.so", "traced_alpha", 100}, beta = {"libbeta.so", "traced_beta", 200},
  relocated = {"librelocated.so", "traced_relocated", 300};

static void expect_own_call(const struct plugin *plugin, long x)
{
    expect_return(expect_call(plugin->function, x), x + plugin->addend);
}

static void use(const struct plugin *plugin, void *library)
{
    if (!library)
        target_fail(__FILE__, __LINE__, dlerror());
    expect_own_call(plugin, 1);
    long (*function)(long) = dlsym(library, plugin->function);
    long (*call_back)(long (*)(long), long) = dlsym(library, "call_back");

    struct expected_call *call = expect_call(plugin->function, fresh_number());
    REQUIRE(expect_return(call, function(call->argument)) == call->argument + plugin->addend);
    call = expect_call("traced_leaf", fresh_number());
    expect_return(call, call_back(traced_leaf, call->argument) - plugin->addend);
    REQUIRE(call->result == mix(call->argument));

    REQUIRE(dlclose(library) == 0);
    expect_own_call(plugin, 2);
}

/* The name is found through this program's own run path, so dlopen must know who calls it. */
static void load_and_use(const struct plugin *plugin)
{
    use(plugin, dlopen(plugin->file, RTLD_LAZY));
}

SCENARIO(one_after_another)
{
    while (next_round()) {
        load_and_use(&alpha);
        load_and_use(&beta);
        load_and_use(&alpha);
    }
}

static void *load_repeatedly(void *index)
{
    for (int i = 0; i < 8; i++) {
        if ((long)index == 2)
            call_leaf(10);
        else
            load_and_use(index ? &alpha : &beta);
    }
    return NULL;
}

SCENARIO(from_several_threads)
{
    while (next_round())
        run_threads(3, load_repeatedly);
}

SCENARIO(in_a_new_namespace)
{
    while (next_round()) {
        void *library = dlmopen(LM_ID_NEWLM, alpha.file, RTLD_NOW);
        load_and_use(&alpha);
        use(&alpha, library);
    }
}

SCENARIO(rebuilt_under_one_name)
{
    while (next_round()) {
        for (int i = 0; i < 3; i++) {
            REQUIRE(link(i % 2 ? "lib/libbeta.so" : "lib/libalpha.so", "lib/libnew.so") == 0);
            void *library = dlopen("libnew.so", RTLD_NOW);
            REQUIRE(unlink("lib/libnew.so") == 0);
            use(i % 2 ? &beta : &alpha, library);
        }
    }
}

SCENARIO(with_text_relocations)
{
    while (next_round()) {
        load_and_use(&relocated);
        load_and_use(&relocated);
    }
}

SCENARIO(in_a_forked_child)
{
    while (next_round()) {
        pid_t child = fork();
        load_and_use(child ? &alpha : &beta);
        if (child == 0)
            _exit(0);
        REQUIRE(status_of(child) == 0);
    }
}
