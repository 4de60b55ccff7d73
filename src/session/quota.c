#include "session/quota.h"

void quota_set(struct quota *quota, uint64_t calls, uint64_t now)
{
    quota->is_set = calls != 0;
    quota->left = calls;
    quota->since = now;
    quota->open = 0;
}

void quota_free(struct quota *quota)
{
    vec_free(&quota->refused);
}

static bool admits_exit(struct quota *quota, const struct event *exit)
{
    uint64_t began = exit->ts - exit->dur;
    for (size_t i = quota->refused.len; i-- > 0;) {
        if (quota->refused.items[i].track == exit->track && quota->refused.items[i].ts == began) {
            vec_remove(&quota->refused, i);
            return false;
        }
    }
    quota->open -= quota->is_set && began >= quota->since;
    return true;
}

bool quota_admits(struct quota *quota, const struct event *event)
{
    if (event->kind == EVENT_EXIT)
        return admits_exit(quota, event);
    if (!quota->is_set || event->kind > EVENT_INLINE || event->ts < quota->since)
        return true;
    if (!quota->left) {
        if (event->kind == EVENT_ENTER)
            vec_push(&quota->refused, (struct refused_call){event->track, event->ts});
        return false;
    }
    quota->left--;
    quota->open += event->kind == EVENT_ENTER;
    return true;
}
