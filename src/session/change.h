/*
 * What a command does to one base, in two halves. The first can refuse, and touches nothing but
 * the spec set, which can be rewound. The second cannot fail.
 */
#pragma once

#include "session/recording.h"

static inline bool command_changes_specs(const struct command *command)
{
    return command_has_specs(command) || command->demangle || command->type_files.len;
}

/** Checks each choice that has matches for the first time, and returns the first refusal. */
MUST_USE struct error *choices_check(struct spec_set *spec, const struct targets *targets);

/**
 * Adds the command's specs, and refuses a pattern that matches nothing unless `may_wait`.
 * `wants_default` is for spec_set_add.
 */
MUST_USE struct error *change_specs(struct recording *recording, const struct command *command,
                                    bool wants_default, bool may_wait);

/**
 * Works out the ACTIONS_CONTROL that the command comes to, and refuses those that cannot be done.
 * `is_new` is for a base that the command creates.
 */
MUST_USE struct error *change_prepare(struct recording *recording, const struct command *command,
                                      bool is_new, unsigned *actions);

/** Puts the settings, the actions and the specs in force. The probes have yet to be committed. */
void change_apply(struct recording *recording, const struct command *command, bool is_new,
                  unsigned actions);
