#include "engine/chores.h"

#include "engine/attach.h"
#include "engine/family.h"
#include "engine/leave.h"

void chores_do(struct engine *engine)
{
    while (engine->has_chores) {
        engine->has_chores = false;
        spaces_collect(engine);
        for (size_t i = 0; i < engine->spaces.len; i++) {
            struct space *space = engine->spaces.items[i];
            if (space->chore == CHORE_ARM)
                space_arm_or_leave(space);
            else if (space->chore == CHORE_LEAVE)
                space_leave_saying(space);
        }
    }
}
