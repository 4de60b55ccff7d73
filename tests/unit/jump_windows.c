/* Where jumps go, and where they must not. */
#include "arch/jump_plan.h"
#include "check.h"

#define CODE(literal) bytes_of(literal, sizeof(literal) - 1)
#define FILLER "\x0f\x1f\x44\x00\x00"
#define STEP "\x48\xff\xc0" /* inc %rax */

enum {
    START = 0x1000,
    DATA = 0x3000,
};

struct sample {
    struct bytes code; /* one function, and then whatever follows it */
    size_t size;       /* of the function, if it is not all of the code */
    struct bytes data;
    file_addr pinned;
};

struct outcome {
    const char *entry; /* the refusal */
    bool has_own_exits;
    size_t count;
    struct window windows[4];
};

static bool extent_of(void *context, file_addr address, struct span *out)
{
    const struct sample *sample = context;
    *out = (struct span){START, START + (sample->size ? sample->size : sample->code.len)};
    return span_holds(*out, address);
}

static enum restraint restraint(void *context, file_addr address)
{
    return address == ((struct sample *)context)->pinned ? RESTRAINT_PINNED : RESTRAINT_NONE;
}

static struct outcome plan(struct sample sample)
{
    struct text_part parts[] = {{START, sample.code, true}, {DATA, sample.data, false}};
    struct text *text = arch_text_new(&(struct text_source){parts, 2, extent_of, &sample});
    struct outcome outcome = {0};
    const struct body *body = arch_text_body(text, START, &outcome.entry);
    file_addrs returns = {0};
    windows chosen = {0};
    if (body) {
        struct wish wishes[4] = {{START, .is_entry = true}};
        outcome.has_own_exits = arch_body_returns(body, &returns);
        for (size_t i = 0; i < returns.len; i++)
            wishes[i + 1].address = returns.items[i];
        arch_plan_windows(
            body, &(struct window_request){wishes, returns.len + 1, restraint, &sample}, &chosen);
        outcome.entry = wishes[0].refusal;
        for (size_t i = 0; i < returns.len; i++)
            outcome.has_own_exits &= !wishes[i + 1].refusal;
    }
    vec_foreach(window, &chosen)
        outcome.windows[outcome.count++] = *window;
    vec_free(&returns);
    vec_free(&chosen);
    arch_text_free(text);
    return outcome;
}

static void check_refused(struct sample sample, const char *part)
{
    const char *reason = plan(sample).entry;
    if (!reason || !strstr(reason, part))
        FAIL("the reason is '%s', not '%s'", reason ? reason : "", part);
}

static void check_window(struct window window, int start, int end, int island)
{
    CHECK_EQ(window.code.start, START + start);
    CHECK_EQ(window.code.end, START + end);
    CHECK_EQ(window.island, island ? START + island : 0);
}

TEST(a_return_takes_padding_or_what_comes_before_it)
{
    struct outcome padded = plan((struct sample){CODE(STEP STEP STEP "\xc3" FILLER), .size = 10});
    CHECK(!padded.entry && padded.has_own_exits && padded.count == 2);
    check_window(padded.windows[0], 0, 6, 0);
    check_window(padded.windows[1], 9, 10, 0);

    struct outcome tight = plan((struct sample){.code = CODE(STEP STEP STEP STEP "\xc3")});
    check_window(tight.windows[1], 6, 13, 0);

    struct outcome joined = plan((struct sample){.code = CODE(STEP STEP "\xc3")});
    CHECK(joined.has_own_exits && joined.count == 1);
    check_window(joined.windows[0], 0, 7, 0);
}

TEST(two_bytes_hop_to_an_island)
{
    /* The call's return address is on the pop. */
    struct outcome outcome =
        plan((struct sample){.code = CODE(STEP STEP STEP STEP "\xff\xd7\x5b\xc3")});
    CHECK(outcome.has_own_exits && outcome.count == 2);
    check_window(outcome.windows[0], 0, 12, 0);
    check_window(outcome.windows[1], 14, 16, 5);
}

TEST(a_lone_return_has_no_room)
{
    struct outcome outcome = plan((struct sample){.code = CODE(STEP STEP "\xff\xd7\xc3")});
    CHECK(!outcome.entry && !outcome.has_own_exits);
}

TEST(an_instruction_whose_lock_can_be_skipped_stays)
{
    struct outcome outcome =
        plan((struct sample){.code = CODE(STEP STEP "\x74\x01\xf0\xff\x07" STEP STEP "\xc3")});
    CHECK(!outcome.entry && outcome.has_own_exits);
    CHECK_EQ(outcome.windows[1].code.start, START + 11);
}

TEST(other_ways_out_are_not_returns)
{
    CHECK(!plan((struct sample){.code = CODE(STEP STEP "\xff\xe7")}).has_own_exits);
    CHECK(
        !plan((struct sample){.code = CODE(STEP STEP "\x74\x40" STEP STEP "\xc3")}).has_own_exits);
    CHECK(!plan((struct sample){.code = CODE(STEP STEP "\x90")}).has_own_exits);
}

TEST(nothing_may_lead_into_the_first_five_bytes)
{
    const char *inside = "leads into its first five bytes";
    struct bytes plain = CODE(STEP STEP STEP "\xc3");
    CHECK(!plan((struct sample){.code = plain}).entry);
    check_refused((struct sample){.code = CODE(STEP STEP "\x75\xfb\xc3")}, inside);
    check_refused((struct sample){.code = CODE("\xff\xd7" STEP STEP "\xc3")}, inside);

    /* From other code: a short branch, a long one, a call, and an address that it takes. */
    check_refused((struct sample){CODE(STEP STEP "\xc3\xeb\xfa"), .size = 7}, inside);
    check_refused((struct sample){CODE(STEP STEP "\xc3\x0f\x84\xf6\xff\xff\xff"), .size = 7},
                  inside);
    check_refused((struct sample){CODE(STEP STEP "\xc3\xe8\xf7\xff\xff\xff"), .size = 7}, inside);
    check_refused((struct sample){CODE(STEP STEP "\xc3\x48\x8d\x05\xf5\xff\xff\xff"), .size = 7},
                  inside);

    /* From a table of addresses, and from the second entry of a table of distances. */
    check_refused((struct sample){plain, .data = CODE("\x03\x10\0\0\0\0\0\0")}, inside);
    check_refused((struct sample){CODE(STEP STEP "\x48\x8d\x05\xf3\x1f\0\0\xff\xe0"),
                                  .data = CODE("\x06\xe0\xff\xff\x03\xe0\xff\xff")},
                  inside);
}

TEST(what_cannot_be_proved_is_refused)
{
    check_refused((struct sample){CODE("\x31\xc0\xc3" FILLER), .size = 3}, "shorter than a jump");
    check_refused((struct sample){.code = CODE(STEP STEP "\x06\xc3")}, "cannot be decoded");
    check_refused((struct sample){.code = CODE(STEP STEP "\x75\xfc\xc3")},
                  "middle of an instruction");
    check_refused((struct sample){.code = CODE(STEP "\x0f\x05" STEP "\xc3")}, "cannot be moved");
    check_refused((struct sample){CODE(STEP STEP "\xc3"), .pinned = START + 3}, "cannot be moved");
    check_refused((struct sample){.code = CODE(STEP STEP "\x48\x8d\x05\0\0\0\0\xff\xe0")},
                  "computes addresses");
}

TEST(a_landing_pad_can_follow_a_first_nop)
{
    check_refused((struct sample){.code = CODE("\x90" STEP STEP STEP "\xc3")}, "leads into");
    CHECK(!plan((struct sample){.code = CODE("\x90\x90\x90\x90\x90" STEP STEP "\xc3")}).entry);
}
