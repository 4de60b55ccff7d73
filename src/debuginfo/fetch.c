/* What to do about missing debug information: download it, or say where to get it. */
#include "debuginfo/debug_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/say.h"
#include "debuginfo/debug.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>

/* libdebuginfod brings libcurl and thirty more libraries, so it is loaded only when it is needed.
 */
struct debuginfod {
    void *(*begin)(void);
    void (*end)(void *client);
    void (*set_progress)(void *client, int (*progress)(void *client, long done, long total));
    int (*find)(void *client, const unsigned char *id, int id_len, char **path);
};

static struct {
    const char *name;
    uint64_t next_report;
} download;

static bool debuginfod_is_wanted(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    return servers && servers[strspn(servers, " ")];
}

static const struct debuginfod *debuginfod(void)
{
    static struct debuginfod library;
    static bool has_tried;
    if (has_tried || !debuginfod_is_wanted())
        return library.find ? &library : NULL;
    has_tried = true;
    void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        say("DEBUGINFOD_URLS is set, but its client is missing; on Debian, install libdebuginfod1");
        return NULL;
    }
    library = (struct debuginfod){
        dlsym(handle, "debuginfod_begin"), dlsym(handle, "debuginfod_end"),
        dlsym(handle, "debuginfod_set_progressfn"), dlsym(handle, "debuginfod_find_debuginfo")};
    return library.find ? &library : NULL;
}

static int show_progress(void *client, long done, long total)
{
    (void)client;
    if (clock_now() < download.next_report)
        return 0;
    download.next_report = clock_now() + 2 * SECOND;
    if (total > 0)
        say("downloading debug information for %s: %d%%", download.name,
            (int)(100.0 * done / total));
    else
        say("asking debuginfod for the debug information of %s", download.name);
    return 0;
}

/** The path in the cache, or NULL. The caller frees it. */
static char *download_file(struct bytes id, const char *name)
{
    static bool is_unreachable;
    const struct debuginfod *library = id.len && !is_unreachable ? debuginfod() : NULL;
    void *client = library ? library->begin() : NULL;
    if (!client)
        return NULL;
    download.name = name;
    download.next_report = clock_now() + SECOND / 2;
    library->set_progress(client, show_progress);
    char *path = NULL;
    int fd = library->find(client, id.data, (int)id.len, &path);
    library->end(client);
    if (fd >= 0) {
        close(fd);
        say("downloaded debug information for %s", name);
    } else if (fd != -ENOENT) {
        is_unreachable = true;
        say("debuginfod gave no debug information for %s: %s; going on without it", name,
            strerror(-fd));
    }
    return path;
}

static void fetch_supplement(struct image *image, const struct elf *elf)
{
    struct cursor link = cursor_over(elf_section_bytes(elf, elf_section(elf, ".gnu_debugaltlink")));
    if (!link.rest.len)
        return;
    AUTO(elf) struct elf *found = image_supplement(image, elf, image->debug_path ?: image->path);
    cursor_bytes(&link, strlen(elf_string(link.rest, 0)) + 1);
    if (!found)
        free(download_file(link.rest, image_name(image)));
}

void image_fetch_debug(struct image *image)
{
    if (image->has_fetched || !debuginfod_is_wanted())
        return;
    image->has_fetched = true;
    if (!image_dwarf_elf(image)) {
        AUTO_FREE char *path = download_file(image_build_id(image, NULL), image_name(image));
        if (path && image_try_debug_file(image, path))
            image_reload_symbols(image);
    }
    if (image_dwarf_elf(image))
        fetch_supplement(image, image_dwarf_elf(image));
}

void program_fetch_debug(const char *program, const struct image_options *options)
{
    if (!debuginfod_is_wanted())
        return;
    AUTO(image)
    struct image *image = image_open_among(getenv("PATH") ?: "/bin:/usr/bin", program, options);
    if (!image)
        return;
    image_fetch_debug(image);
    size_t count;
    struct image *const *libraries = image_likely_libraries(image, &count);
    for (size_t i = 0; i < count; i++)
        image_fetch_debug(libraries[i]);
}

bool image_has_dwarf(struct image *image)
{
    return image_debug(image);
}

static bool list_has_path(const char *list, const char *path)
{
    struct buffer contents = {0};
    error_free(file_read(list, 16 << 20, &contents));
    /* A package may know /usr/lib as /lib. */
    const char *short_path = strncmp(path, "/usr/", 5) == 0 ? path + strlen("/usr") : path;
    AUTO_FREE char *line = xasprintf("\n%s\n", path);
    AUTO_FREE char *short_line = xasprintf("\n%s\n", short_path);
    bool has = strstr(buffer_text(&contents), line) || strstr(buffer_text(&contents), short_line);
    buffer_free(&contents);
    return has;
}

/** The Debian package that the file came from, or NULL. The caller frees it. */
static char *package_of(const struct image *image)
{
    AUTO_FREE char *pattern = xasprintf("%s/var/lib/dpkg/info/*.list", image->root);
    char *package = NULL;
    glob_t lists;
    if (glob(pattern, GLOB_NOSORT, NULL, &lists))
        return NULL;
    for (size_t i = 0; i < lists.gl_pathc && !package; i++) {
        if (!list_has_path(lists.gl_pathv[i], image->path))
            continue;
        const char *name = strrchr(lists.gl_pathv[i], '/') + 1;
        package =
            xstrndup(name, strchr(name, ':') ? strcspn(name, ":") : strlen(name) - strlen(".list"));
    }
    globfree(&lists);
    return package;
}

char *image_debug_hint(struct image *image)
{
    if (image_has_dwarf(image))
        return NULL;
    const char *name = image_name(image);
    if (image->debug_trouble || image->has_loaded_debug)
        return xasprintf("%s has no usable debug information%s%s", name,
                         image->debug_trouble ? ": " : "", image->debug_trouble ?: "");
    bool is_packaged = !strncmp(image->path, "/usr/", 5) || !strncmp(image->path, "/lib", 4) ||
                       !strncmp(image->path, "/bin/", 5) || !strncmp(image->path, "/sbin/", 6);
    AUTO_FREE char *package = is_packaged ? package_of(image) : NULL;
    if (!package)
        return xasprintf("%s has no debug information; build it with -g, or give --debug-dir",
                         name);
    return xasprintf("%s has no debug information; install %s-%s, or set DEBUGINFOD_URLS", name,
                     package, strcmp(package, "libc6") == 0 ? "dbg" : "dbgsym");
}
