#include "tracee/scene.h"

#include "tracee/tracee.h"

const struct fpregs *scene_fpregs(struct scene *scene)
{
    if (!scene->has_fpregs)
        scene->has_fpregs = tracee_fpregs(scene->tid, &scene->fpregs);
    return scene->has_fpregs ? &scene->fpregs : NULL;
}
