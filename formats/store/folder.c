#include "formats/store/folder.h"

#include "base/file.h"
#include "formats/store/names.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>

#define SUMMARY_DRAFT SUMMARY_FILE ".new"

static uint64_t next_number(const char *base)
{
    SCOPED(session_numbers) struct session_numbers numbers = base_list(base);
    return numbers.len ? vec_last(&numbers) + 1 : 1;
}

static struct error *refusal(const char *base, uint64_t number, int cause)
{
    AUTO_FREE char *path = base_session(base, number);
    return error_new("cannot create the session %s: %s; choose another place with -o", path,
                     strerror(cause));
}

struct error *folder_try(const char *base)
{
    AUTO_FREE char *copy = xstrdup(base);
    AUTO_FREE char *path = xasprintf("%s/.ptracer-XXXXXX", dirname(copy));
    int cause = 0;
    if (!mkdtemp(path)) {
        cause = errno;
    } else {
        AUTO_FREE char *file = xasprintf("%s/%s", path, SUMMARY_DRAFT);
        AUTO_FD int fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        cause = fd < 0 || write(fd, "", 1) < 0 ? errno : 0;
        error_free(folder_delete(path));
    }
    return cause ? refusal(base, next_number(base), cause) : NULL;
}

static struct error *open_stream(struct folder *folder, enum store_form form, struct bytes header)
{
    const char *name = form == STORE_JSON ? JSON_FILE : BINARY_FILE;
    folder->directory = open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder->directory >= 0)
        folder->stream =
            openat(folder->directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (folder->stream < 0)
        return error_errno("cannot create %s/%s", folder->path, name);
    /* This tells readers that more may come. Where locks do not work, they only stop early. */
    fcntl(folder->stream, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    return error_wrap(file_write(folder->stream, header), "%s/%s", folder->path, name);
}

struct error *folder_create(const char *base, enum store_form form, struct bytes header,
                            struct bytes summary, struct folder *out)
{
    struct folder folder = {NULL, -1, -1};
    for (uint64_t number = next_number(base); !folder.path; number++) {
        AUTO_FREE char *path = base_session(base, number);
        if (mkdir(path, 0700) == 0)
            folder.path = TAKE(path);
        else if (errno != EEXIST)
            return refusal(base, number, errno);
    }
    struct error *err = open_stream(&folder, form, header);
    if (!err)
        err = folder_save_summary(&folder, summary);
    if (err) {
        error_free(folder_delete(folder.path));
        folder_close(&folder);
        return err;
    }
    *out = folder;
    return NULL;
}

void folder_close(struct folder *folder)
{
    if (!folder->path)
        return;
    auto_close_(&folder->stream);
    auto_close_(&folder->directory);
    free(TAKE(folder->path));
}

struct error *folder_save_summary(const struct folder *folder, struct bytes summary)
{
    int at = folder->directory;
    AUTO_FD int fd =
        openat(at, SUMMARY_DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct error *err = fd < 0 ? error_errno("cannot create") : file_write(fd, summary);
    /* ext4 writes a file out at once if it is renamed over another, but not if they swap. */
    if (!err && renameat2(at, SUMMARY_DRAFT, at, SUMMARY_FILE, RENAME_EXCHANGE) != 0 &&
        renameat(at, SUMMARY_DRAFT, at, SUMMARY_FILE) != 0)
        err = error_errno("cannot replace");
    unlinkat(at, SUMMARY_DRAFT, 0);
    return error_wrap(err, "%s/%s", folder->path, SUMMARY_FILE);
}

struct error *folder_delete(const char *path)
{
    static const char *const files[] = {BINARY_FILE, JSON_FILE, SUMMARY_FILE, SUMMARY_DRAFT};
    AUTO_FD int directory = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    for (size_t i = 0; directory >= 0 && i < COUNT(files); i++)
        unlinkat(directory, files[i], 0);
    return rmdir(path) == 0 || errno == ENOENT ? NULL : error_errno("cannot delete %s", path);
}
