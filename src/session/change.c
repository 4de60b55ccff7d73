#include "session/change.h"

#include "base/clock.h"
#include "base/say.h"
#include "session/intake.h"
#include "session/summary.h"

static bool needs_whole_calls(const struct rule *rule)
{
    return rule->kind == RULE_RETVAL || (rule->condition && rule->condition->needs_exit) ||
           rule->actions & (ACTION_FILTER | ACTION_NOTRACE | ACTION_DEPTH | ACTION_TIME);
}

struct error *choices_check(struct spec_set *spec, const struct targets *targets)
{
    vec_foreach(each, &spec->choices) {
        struct choice *choice = *each;
        if (choice->was_checked || !spec_set_has_match(spec, choice, NULL))
            continue;
        choice->was_checked = true;
        TRY(choice_check(choice, &spec->scalars.style, targets));
        if (needs_whole_calls(choice->rule) && choice_is_only_inlined(choice))
            say("-%c %s: the function exists only inlined, so neither its return nor its callees "
                "can be seen",
                choice->rule->kind, choice->rule->text);
    }
    return NULL;
}

static struct error *choice_require(const struct recording *recording, const struct choice *choice,
                                    bool may_wait)
{
    const struct targets *targets = recording->targets;
    const struct pattern *pattern = &choice->rule->pattern;
    bool is_attached = engine_process_count(targets->engine) > 0;
    /* What was chosen can be taken back, although it is pending or its library is unloaded. */
    if (rule_selects(choice->rule)
            ? spec_set_has_match(&recording->spec, choice, is_attached ? targets->engine : NULL)
            : !spec_set_is_pending(&recording->spec, choice))
        return NULL;
    if (choice->refusal)
        return choice_explain(choice, targets);
    if (!may_wait && !choice_awaits_module(choice, targets)) {
        AUTO(error) struct error *why = choice_explain(choice, targets);
        bool has_guess = why->message[strlen(why->message) - 1] == '?';
        return error_usage("%s%s", why->message,
                           has_guess ? "" : "; --pending waits for a later library");
    }
    if (!may_wait)
        say("'%s' is pending: no module whose name starts with '%s' is loaded yet", pattern->name,
            pattern->module);
    return NULL;
}

struct error *change_specs(struct recording *recording, const struct command *command,
                           bool wants_default, bool may_wait)
{
    struct spec_set *spec = &recording->spec;
    TRY(spec_set_add(spec, command, wants_default));
    spec_set_search(spec, recording->targets);
    for (size_t i = spec->choices.len - command->rules.len; i < spec->choices.len; i++)
        TRY(choice_require(recording, spec->choices.items[i], may_wait));
    return choices_check(spec, recording->targets);
}

static enum store_form form_after(const struct recording *recording, const struct command *command)
{
    if (!command->format)
        return recording->archive.form;
    return command->format == CHOOSE_JSON ? STORE_JSON : STORE_BINARY;
}

static struct error *session_actions(struct recording *recording, const struct command *command,
                                     bool is_new, unsigned *actions)
{
    bool is_open = recording_is_open(recording);
    const char *base = recording->archive.base;
    if (command->session == SESSION_START && is_open)
        return error_new("%s is open already; --session=rotate starts the next",
                         recording->store ? archive_path(&recording->archive, recording->store)
                                          : base);
    if (command->session == SESSION_ROTATE && !is_open)
        return error_new("no session of %s is open; --session=start opens one", base);
    if (command->session == SESSION_STOP && !is_open && !is_new)
        say("no session of %s was open", base);

    if (command->session == SESSION_STOP)
        *actions = ACTION_SESSION_STOP;
    else if (!is_open)
        *actions = command->session || is_new ? ACTION_SESSION_START : 0;
    else if (command->session || (command->ring.given && !command->ring.value != !recording->ring))
        *actions = ACTIONS_ROTATE;
    return NULL;
}

static bool asks_for_snapshots(const struct command *command)
{
    unsigned actions = 0;
    vec_foreach(rule, &command->rules)
        actions |= (*rule)->actions;
    vec_foreach(trigger, &command->signals)
        actions |= trigger->actions;
    return actions & ACTION_SNAPSHOT;
}

static struct error *ring_check(const struct recording *recording, const struct command *command,
                                unsigned actions)
{
    bool has_ring = optional_or(command->ring, recording->ring_size);
    if (command->snapshot && !recording->ring)
        return error_new("%s has no flight recorder running; --ring SIZE starts one",
                         recording->archive.base);
    if (asks_for_snapshots(command) && !has_ring)
        return error_usage("the action 'snapshot' needs a flight recorder: add --ring SIZE");
    if (has_ring && (optional_or(command->rotate_size, 0) || optional_or(command->rotate_time, 0)))
        return error_usage("a flight recorder does not rotate: drop --ring, or --rotate-size and "
                           "--rotate-time");
    if (recording->store && !actions && form_after(recording, command) != recording->archive.form)
        say("the new format applies from the next session; --session=rotate starts that");
    return NULL;
}

struct error *change_prepare(struct recording *recording, const struct command *command,
                             bool is_new, unsigned *actions)
{
    *actions = 0;
    TRY(session_actions(recording, command, is_new, actions));
    TRY(ring_check(recording, command, *actions));
    *actions |= command->snapshot ? ACTION_SNAPSHOT : 0;
    if (command->trace == TRACE_ON)
        *actions |= ACTION_TRACE_ON;
    else if (command->trace == TRACE_OFF || command->start_paused)
        *actions |= ACTION_TRACE_OFF;
    return NULL;
}

static void settings_apply(struct recording *recording, const struct command *command, uint64_t now)
{
    struct archive *archive = &recording->archive;
    archive->form = form_after(recording, command);
    archive->keep = optional_or(command->keep, archive->keep);
    recording->rotate_size = optional_or(command->rotate_size, recording->rotate_size);
    recording->rotate_time = optional_or(command->rotate_time, recording->rotate_time);
    if (command->rotate_time.given && recording->store)
        recording->rotate_at = recording->rotate_time ? now + recording->rotate_time : NEVER;
    recording->ring_size = optional_or(command->ring, recording->ring_size);
    if (recording->ring && recording->ring_size)
        ring_resize(recording->ring, recording->ring_size);
    vec_foreach(trigger, &command->signals) {
        unsigned *actions = &recording->signal_actions[trigger->number];
        *actions = trigger->actions ? *actions | trigger->actions : 0;
    }
}

/* They are for the session that is open, or else for the next. */
static void limits_apply(struct recording *recording, const struct command *command, uint64_t now)
{
    if (command->count.given) {
        if (quota_is_spent(&recording->quota))
            recording->end_at = NEVER;
        quota_set(&recording->quota, command->count.value, now);
        recording->count_finishes = false;
        recording_steer(recording, 0, now);
    }
    if (!command->duration.given)
        return;
    if (recording_is_open(recording))
        recording->end_at = command->duration.value ? now + command->duration.value : NEVER;
    else
        recording->duration = command->duration.value;
}

void change_apply(struct recording *recording, const struct command *command, bool is_new,
                  unsigned actions)
{
    uint64_t now = clock_now();
    bool goes_on = recording_is_open(recording) && !(actions & ACTION_SESSION_STOP);
    settings_apply(recording, command, now);
    /* A session that starts now must not list the probes that this command takes away. */
    if (!is_new && command_changes_specs(command) && actions & ACTION_SESSION_START)
        recording_update(recording, true);
    recording_steer(recording, actions, now);
    limits_apply(recording, command, now);
    if (command->keep.given)
        archive_prune(&recording->archive);
    if (command->spec_text && goes_on)
        recording_add_spec(recording, command->spec_text);
    if (command_changes_specs(command) || is_new)
        recording_update(recording, false);
    if (command->locations.len || command->least_size.given)
        summary_say_if_nothing_is_traced(recording);
}
