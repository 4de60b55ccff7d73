/* Two identical processes, each of which makes a tour of libc when it gets SIGUSR1. */
#include "target.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <fnmatch.h>
#include <glob.h>
#include <iconv.h>
#include <locale.h>
#include <regex.h>
#include <search.h>
#include <signal.h>
#include <time.h>
#include <wchar.h>

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void patterns(void)
{
    regex_t regex;
    regmatch_t matches[4];
    REQUIRE(regcomp(&regex, "^(a|[[:alpha:]é]+)-([0-9]{2,3})\\1?$", REG_EXTENDED) == 0);
    REQUIRE(regexec(&regex, "café-123", 4, matches, 0) == 0);
    regfree(&regex);
    REQUIRE(fnmatch("*.[ch]", "tour.c", 0) == 0);
    glob_t found;
    REQUIRE(glob("/usr/l?b", 0, NULL, &found) == 0);
    globfree(&found);
}

static void streams(void)
{
    char *text, line[200], word[20];
    size_t size;
    double real;
    FILE *memory = open_memstream(&text, &size);
    fprintf(memory, "%s %8.3f %#x %e %a %ls\n", "word", 3.14159, 255, 1e100, 0.5, L"wide");
    fclose(memory);
    REQUIRE(sscanf(text, "%19s %lf", word, &real) == 2);
    FILE *file = fopen("/etc/passwd", "r");
    REQUIRE(file && fgets(line, sizeof line, file) && fseek(file, 3, SEEK_SET) == 0);
    REQUIRE(getline(&text, &size, file) > 0);
    fclose(file);
    free(realloc(text, 5000));
    closedir(opendir("/usr"));
}

static void conversions(void)
{
    char in[] = "café", out[100], *from = in, *to = out;
    size_t left = strlen(in), room = sizeof out;
    iconv_t converter = iconv_open("UCS-2", "UTF-8");
    REQUIRE(iconv(converter, &from, &left, &to, &room) == 0);
    iconv_close(converter);
    struct tm date = {0};
    REQUIRE(strptime("2001-02-03 04:05", "%F %R", &date));
    time_t moment = mktime(&date);
    REQUIRE(strftime(out, sizeof out, "%c %Z", localtime(&moment)));
    REQUIRE(inet_pton(AF_INET6, "::1", out) == 1 && strtol("0x1f", NULL, 0) == 31);
    char words[3][4] = {"one", "two", "six"};
    qsort(words, 3, sizeof *words, compare);
    void *tree = NULL;
    for (int i = 0; i < 3; i++)
        tsearch(words[i], &tree, compare);
    setenv("TOUR", strerror(ENOENT), 1);
}

int main(void)
{
    sigset_t go;
    int number;
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, NULL);
    REQUIRE(fork() >= 0 && write(STDOUT_FILENO, "waiting\n", 8) == 8 && sigwait(&go, &number) == 0);
    REQUIRE(setlocale(LC_ALL, "C.UTF-8"));
    patterns();
    streams();
    conversions();
    _exit(0);
}
