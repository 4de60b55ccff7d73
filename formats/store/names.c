#include "formats/store/names.h"

#include "formats/store/layout.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

static const char *const files[] = {SUMMARY_FILE, BINARY_FILE, JSON_FILE};

static size_t length_without_slashes(const char *path)
{
    size_t len = strlen(path);
    while (len > 1 && path[len - 1] == '/')
        len--;
    return len;
}

char *base_session(const char *base, uint64_t number)
{
    return xasprintf("%.*s.%lu", (int)length_without_slashes(base), base, number);
}

struct session_numbers base_list(const char *base)
{
    struct session_numbers numbers = {0};
    AUTO_FREE char *path = xstrndup(base, length_without_slashes(base));
    const char *slash = strrchr(path, '/');
    const char *stem = slash ? slash + 1 : path;
    AUTO_FREE char *folder = slash ? xstrndup(path, stem - path) : xstrdup(".");
    DIR *directory = opendir(folder);
    if (!directory)
        return numbers;
    size_t len = strlen(stem);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (strncmp(entry->d_name, stem, len) != 0 || entry->d_name[len] != '.')
            continue;
        const char *digits = entry->d_name + len + 1;
        size_t count = strspn(digits, "0123456789");
        if (count && count < 19 && !digits[count] && *digits != '0')
            vec_push(&numbers, strtoull(digits, NULL, 10));
    }
    closedir(directory);
    vec_sort(&numbers, vec_compare_u64);
    return numbers;
}

bool path_is_session(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return false;
    for (size_t i = 0; i < COUNT(files); i++) {
        AUTO_FREE char *file = xasprintf("%s/%s", path, files[i]);
        /* Another user's session is closed to us, and opening it will say so. */
        if (stat(file, &status) == 0 || errno == EACCES)
            return true;
    }
    return false;
}

bool path_is_in_session(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    const char *name = real ? strrchr(real, '/') + 1 : "";
    bool is_named = false, has_company = false;
    for (size_t i = 0; real && i < COUNT(files); i++) {
        AUTO_FREE char *file = xasprintf("%.*s%s", (int)(name - real), real, files[i]);
        if (!strcmp(name, files[i]))
            is_named = true;
        else
            has_company |= access(file, F_OK) == 0;
    }
    return is_named && has_company;
}

struct error *session_find(const char *name, char **path)
{
    if (path_is_session(name)) {
        *path = xstrndup(name, length_without_slashes(name));
        return NULL;
    }
    SCOPED(session_numbers) struct session_numbers numbers = base_list(name);
    while (numbers.len) {
        AUTO_FREE char *newest = base_session(name, vec_pop(&numbers));
        if (path_is_session(newest)) {
            *path = TAKE(newest);
            return NULL;
        }
    }
    if (access(name, F_OK) == 0)
        return error_new("%s is not a session, which is a directory with %s or %s in it", name,
                         BINARY_FILE, JSON_FILE);
    return error_new("no session %s or %s.N; record one with 'ptracer run' or 'ptracer -p'", name,
                     name);
}
