#include "model/event_copy.h"

static size_t name_size(const char *name)
{
    return name ? strlen(name) + 1 : 0;
}

size_t event_borrowed_size(const struct event *event)
{
    size_t size = event->values.len + event->text.len;
    for (size_t i = 0; i < event->frame_count; i++) {
        const struct frame *frame = &event->frames[i];
        size += sizeof *frame + name_size(frame->function) + name_size(frame->module) +
                name_size(frame->file);
    }
    return size;
}

static const void *stow(uint8_t **room, const void *data, size_t size)
{
    if (!size)
        return NULL;
    *room += size;
    return memcpy(*room - size, data, size);
}

void event_stow(struct event *event, void *room)
{
    struct frame *frames = room;
    uint8_t *rest = (uint8_t *)(frames + event->frame_count);
    event->values.data = stow(&rest, event->values.data, event->values.len);
    event->text.data = stow(&rest, event->text.data, event->text.len);
    for (size_t i = 0; i < event->frame_count; i++) {
        struct frame frame = event->frames[i];
        frame.function = stow(&rest, frame.function, name_size(frame.function));
        frame.module = stow(&rest, frame.module, name_size(frame.module));
        frame.file = stow(&rest, frame.file, name_size(frame.file));
        frames[i] = frame;
    }
    event->frames = event->frame_count ? frames : NULL;
}
