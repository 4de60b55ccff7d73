// C++ exceptions through traced frames.
#include "hazard.h"

#include <exception>
#include <stdexcept>

namespace
{

thread_local int destroyed;

// Makes a traced call while its frame is being unwound.
struct Witness {
    long depth = call_depth;

    ~Witness()
    {
        call_depth = depth;
        call_leaf(1);
        destroyed++;
    }
};

long odd_number()
{
    return fresh_number() * 2 + 1;
}

} // namespace

TRACED long traced_throw_if_odd(long x)
{
    if (x % 2)
        throw std::runtime_error("odd");
    return mix(x);
}

TRACED long traced_with_destructor(long x)
{
    Witness witness;
    return CALL(traced_throw_if_odd, x) + 1;
}

TRACED long traced_rethrow(long x)
{
    long depth = call_depth;
    try {
        return CALL(traced_with_destructor, x);
    } catch (const std::logic_error &) {
        abort();
    } catch (...) {
        call_depth = depth;
        call_leaf(1);
        throw;
    }
}

TRACED long traced_catch(long x)
{
    long depth = call_depth;
    try {
        return CALL(traced_rethrow, x);
    } catch (const std::runtime_error &error) {
        call_depth = depth;
        return -static_cast<long>(strlen(error.what()));
    }
}

static void *throw_or_not(void *)
{
    for (int i = 0; i < 6; i++) {
        long x = fresh_number() * 2 + i % 2;
        REQUIRE(CALL(traced_catch, x) == (x % 2 ? -3 : mix(x) + 1));
        REQUIRE(destroyed == i + 1);
    }
    return nullptr;
}

SCENARIO(throw_and_rethrow)
{
    while (next_round())
        run_threads(3, throw_or_not);
}

static volatile long swallowed;

// When optimised, the handler jumps to the instruction after the call.
TRACED void swallow(long x)
{
    try {
        traced_throw_if_odd(x);
    } catch (...) {
    }
    swallowed = x;
}

SCENARIO(handler_rejoins_at_the_return_address)
{
    while (next_round()) {
        for (int i = 0; i < 8; i++) {
            long x = fresh_number() * 2 + (i % 3 != 0);
            expected_call *call = expect_call("traced_throw_if_odd", x);
            swallow(x);
            if (x % 2 == 0)
                expect_return(call, mix(x));
            call_depth = 0;
            REQUIRE(swallowed == x);
        }
    }
}

TRACED long traced_catch_while_unwinding(long x)
{
    struct Catcher {
        ~Catcher()
        {
            call_depth = 1;
            REQUIRE(CALL(traced_catch, odd_number()) == -3);
        }
    } catcher;
    return CALL(traced_throw_if_odd, x);
}

SCENARIO(two_exceptions_in_flight)
{
    while (next_round()) {
        try {
            CALL(traced_catch_while_unwinding, odd_number());
            abort();
        } catch (const std::runtime_error &) {
            call_depth = 0;
        }
        call_leaf(1);
    }
}

static int throwing_comparison(const void *, const void *)
{
    return CALL(traced_throw_if_odd, odd_number());
}

TRACED long traced_sort(long x)
{
    long pair[] = {x, 0};
    qsort(pair, 2, sizeof x, throwing_comparison);
    return pair[0];
}

TRACED long traced_tail_call(long x)
{
    return traced_sort(x);
}

TRACED long traced_rethrow_stored(long stored)
{
    std::rethrow_exception(*reinterpret_cast<std::exception_ptr *>(stored));
}

SCENARIO(through_libc_and_a_tail_call)
{
    while (next_round()) {
        std::exception_ptr stored;
        try {
            long x = fresh_number();
            expect_call("traced_tail_call", x);
            expect_call("traced_sort", x);
            traced_tail_call(x);
        } catch (...) {
            call_depth = 0;
            stored = std::current_exception();
        }
        try {
            CALL(traced_rethrow_stored, reinterpret_cast<long>(&stored));
        } catch (const std::runtime_error &) {
            call_depth = 0;
        }
        call_leaf(1);
    }
}

TRACED long traced_deep_throw(long levels)
{
    if (levels == 0)
        throw levels;
    if (levels != 100)
        return CALL(traced_deep_throw, levels - 1) + 1;
    long depth = call_depth;
    try {
        return CALL(traced_deep_throw, levels - 1);
    } catch (long) {
        call_depth = depth;
        return 0;
    }
}

SCENARIO(into_the_middle_of_a_recursion)
{
    while (next_round())
        REQUIRE(CALL(traced_deep_throw, 200) == 100);
}

TRACED long traced_cancel_self(long x)
{
    Witness witness;
    pthread_cancel(pthread_self());
    pthread_testcancel();
    return x;
}

static void *be_cancelled(void *count)
{
    try {
        CALL(traced_cancel_self, fresh_number());
    } catch (...) {
        call_depth = 0;
        call_leaf(1);
        *static_cast<int *>(count) = destroyed;
        throw;
    }
    return nullptr;
}

SCENARIO(cancellation_runs_destructors)
{
    while (next_round()) {
        int count = 0;
        REQUIRE(join_thread(start_thread(be_cancelled, &count)) == PTHREAD_CANCELED && count == 1);
    }
}
