/* Random definitions and events, of every kind that the store must carry. */
#pragma once

#include "base/arena.h"
#include "check.h"
#include "model/event_copy.h"
#include "model/value.h"

struct story {
    struct arena arena;
    VEC(struct definition *) definitions;
    VEC(struct event) events;
};

static inline void story_free(struct story *story)
{
    arena_free(&story->arena);
    vec_free(&story->definitions);
    vec_free(&story->events);
}

static inline const char *story_name(size_t index)
{
    static const char *const names[] = {"a",      "b->c", "caf\xc3\xa9", "q\"\\", "tab\t",
                                        "e.f[2]", "g"};
    return names[index % COUNT(names)];
}

static inline const struct type *story_type(struct arena *arena, unsigned depth)
{
    static const struct enumerator names[] = {{"NONE", 0, 0}, {"ONE", 1, 1}, {"FOUR", 4, 12}};
    static const uint32_t float_sizes[] = {2, 4, 8, 8, 10, 16};
    struct type *type = ARENA_NEW(arena, struct type, 1);
    type->kind = check_below(depth < 3 ? TYPE_ARRAY + 1 : TYPE_STRUCT);
    if (type->kind <= TYPE_UNSIGNED) {
        type->size = 1U << check_below(5);
        type->display = check_below(DISPLAY_AUTO + 1);
    } else if (type->kind == TYPE_BOOL) {
        type->size = 1;
    } else if (type->kind <= TYPE_FLAGS) {
        *type = (struct type){type->kind, .size = 1U << check_below(4), .count = COUNT(names),
                              .is_signed = type->kind == TYPE_ENUM && check_below(2),
                              .enumerators = names};
    } else if (type->kind <= TYPE_FUNCTION) {
        type->size = type->kind == TYPE_FLOAT ? float_sizes[check_below(COUNT(float_sizes))] : 8;
    } else if (type->kind == TYPE_ARRAY) {
        type->element = story_type(arena, depth + 1);
    } else if (type->kind == TYPE_STRUCT) {
        type->count = check_below(4);
        struct type_member *members = ARENA_NEW(arena, struct type_member, type->count);
        for (size_t i = 0; i < type->count; i++)
            members[i] =
                (struct type_member){story_name(check_below(20)), story_type(arena, depth + 1)};
        type->members = members;
    }
    return type;
}

static inline struct fields story_fields(struct arena *arena, bool with_result)
{
    size_t count = check_below(4), result = with_result ? check_below(4) : count;
    struct field *fields = ARENA_NEW(arena, struct field, count);
    for (size_t i = 0; i < count; i++)
        fields[i] = (struct field){story_name(i), story_type(arena, 0), i == result};
    return (struct fields){fields, count};
}

/** Zeros, ones, a small number, or noise. */
static inline void story_bytes(uint8_t *bytes, size_t len)
{
    uint64_t style = check_below(5);
    for (size_t i = 0; i < len; i++)
        bytes[i] = style == 0   ? 0
                   : style == 1 ? 0xff
                   : style == 2 ? (i ? 0 : check_below(6))
                                : check_random();
}

static inline void story_value(struct buffer *out, const struct type *type, bool is_steady)
{
    uint8_t bytes[24];
    story_bytes(bytes, sizeof bytes);
    size_t len = check_below(type->kind == TYPE_ARRAY ? 4 : sizeof bytes);
    bool cut = !check_below(8);
    if (!is_steady && !check_below(12)) {
        value_put_status(out, cut ? VALUE_NULL : VALUE_UNREADABLE + check_below(4));
    } else if (type->kind == TYPE_STRING || type->kind == TYPE_BYTES) {
        value_put_string(out, bytes_of(bytes, len), cut);
    } else if (type->kind == TYPE_FUNCTION) {
        value_put_function(out, check_random(), bytes_of_text(cut ? "callback" : ""));
    } else if (type->kind == TYPE_ARRAY) {
        value_put_count(out, len, cut);
        while (len--)
            story_value(out, type->element, is_steady);
    } else if (type->kind == TYPE_STRUCT) {
        value_put_status(out, VALUE_OK);
        for (size_t i = 0; i < type->count; i++)
            story_value(out, type->members[i].type, is_steady);
    } else {
        value_put_number(out, bytes, type->size);
    }
}

static inline void story_add(struct story *story, struct event event)
{
    static const struct frame frames[] = {{"caller", "prog", "a.c", 7, true, 0x1234},
                                          {.address = ~0UL}};
    SCOPED(buffer) struct buffer values = {0};
    struct fields fields = event.kind <= EVENT_INLINE ? event_fields(&event) : (struct fields){0};
    for (size_t i = 0; i < fields.len; i++)
        story_value(&values, fields.items[i].type, event.definition->id % 2);
    event.values = buffer_bytes(&values);
    if (event.kind == EVENT_ENTER && !check_below(20)) {
        event.frames = frames;
        event.frame_count = 1 + check_below(COUNT(frames));
    }
    event_stow(&event, arena_alloc(&story->arena, event_borrowed_size(&event)));
    vec_push(&story->events, event);
}

static inline void story_notice(struct story *story, struct event event)
{
    uint8_t text[12];
    story_bytes(text, sizeof text);
    event.kind = EVENT_MARK + check_below(EVENT_KINDS - EVENT_MARK);
    event.depth = 0;
    if (event.kind == EVENT_MARK || event.kind == EVENT_SPEC)
        event.text = bytes_of(text, check_below(sizeof text));
    else
        event.count = check_below(1000);
    if (event.kind == EVENT_THROTTLED)
        event.dur = check_below(1000);
    else
        event.definition = NULL;
    story_add(story, event);
}

/** Each thread has a clock of its own, so times go back and forth between them. */
static inline void story_tell(struct story *story, size_t functions, size_t count)
{
    for (uint32_t id = 0; id < functions; id++) {
        struct definition *definition = ARENA_NEW(&story->arena, struct definition, 1);
        *definition = (struct definition){id,
                                          story_name(id),
                                          "prog",
                                          id % 2 ? "jump" : "trap",
                                          id % 3 ? "src/a.c" : NULL,
                                          .line = id % 3,
                                          .size = id};
        definition->entry = story_fields(&story->arena, false);
        definition->exit = story_fields(&story->arena, true);
        vec_push(&story->definitions, definition);
    }
    struct {
        uint64_t now;
        VEC(struct event) open;
    } lanes[4] = {0};
    for (size_t number = 0; story->events.len < count;
         number = check_below(9) ? number : check_below(4)) {
        __auto_type lane = &lanes[number];
        lane->now += check_below(UINT64_C(1) << check_below(check_below(4) ? 16 : 34));
        struct event event = {.pid = 7,
                              .tid = 7 + (int32_t)number,
                              .ts = 1000 + lane->now,
                              .track = number == 3 ? TRACK_FIRST_COROUTINE + 2 : 7 + number,
                              .depth = (uint32_t)lane->open.len,
                              .definition = story->definitions.items[check_below(functions)]};
        uint64_t choice = check_below(20);
        if (choice == 0) {
            story_notice(story, event);
            continue;
        }
        if (choice > 9 && lane->open.len) {
            struct event enter = vec_pop(&lane->open);
            event = (struct event){EVENT_EXIT,
                                   check_below(10) ? EXIT_RETURN : 1 + check_below(2),
                                   enter.pid,
                                   enter.tid,
                                   enter.track,
                                   event.ts,
                                   event.ts - enter.ts,
                                   enter.depth,
                                   .definition = enter.definition};
        } else if (choice == 1) {
            event.kind = EVENT_INLINE;
        } else {
            vec_push(&lane->open, event);
        }
        story_add(story, event);
    }
    for (size_t i = 0; i < COUNT(lanes); i++)
        vec_free(&lanes[i].open);
}
