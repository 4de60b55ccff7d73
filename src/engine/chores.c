#include "engine/chores.h"

#include "engine/attach.h"
#include "engine/family.h"
#include "engine/jump/jump.h"
#include "engine/leave.h"
#include "engine/probes.h"

void chores_do(struct engine *engine)
{
    while (engine->has_chores) {
        engine->has_chores = false;
        spaces_collect(engine);
        for (size_t i = 0; i < engine->spaces.len; i++) {
            struct space *space = engine->spaces.items[i];
            if (space->chore == CHORE_ARM)
                space_arm_or_leave(space);
            else if (space->chore == CHORE_JUMP)
                jump_update(space);
            else if (space->chore == CHORE_LEAVE)
                space_leave_saying(space);
        }
    }
}

void chores_settle(struct engine *engine)
{
    do {
        chores_do(engine);
        probes_settle(engine);
    } while (engine->has_chores);
}
