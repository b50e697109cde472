/* Writes to a nameless file in the output's folder, and renames it into place when it is whole. */
#include "client/ctl/submit/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/cleanup.h"
#include "client/ctl/formats/writer.h"

enum { MAX_LINKS = 40, COPY_BYTES = 64 << 10 };

/* The open descriptor that a path stands for, or -1. A file behind one is not ours to replace. */
static int descriptor_named(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        if (strncmp(path, folders[i], strlen(folders[i])) != 0)
            continue;
        const char *digits = path + strlen(folders[i]);
        char *end;
        const long number = strtol(digits, &end, 10);
        return end > digits && !*end && number <= INT_MAX ? number : -1;
    }
    return -1;
}

bool outfile_is_stream(const char *path)
{
    struct stat status;
    return descriptor_named(path) >= 0 || channel_name_of(path) ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

static int refuse_creation(struct problem *problem)
{
    return complain(problem, "cannot create the file: %s%s", strerror(errno),
                    errno == ENOENT ? "; create its folder first" : "");
}

/* The length of the path up to and with its last slash. */
static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 - path : 0;
}

int outfile_resolve(const char *path, char target[PATH_MAX], struct problem *problem)
{
    size_t kept = 0;
    char contents[PATH_MAX];
    for (int links = 0; links < MAX_LINKS; links++) {
        if (snprintf(target + kept, PATH_MAX - kept, "%s", path) >= (int)(PATH_MAX - kept)) {
            errno = ENAMETOOLONG;
            return refuse_creation(problem);
        }
        const ssize_t length = readlink(target, contents, sizeof contents - 1);
        if (length < 0)
            return errno == ENAMETOOLONG ? refuse_creation(problem) : 0;
        contents[length] = '\0';
        path = contents;
        kept = contents[0] == '/' ? 0 : folder_length(target);
    }
    errno = ELOOP;
    return refuse_creation(problem);
}

static FILE *stream_on(int fd, const char *mode)
{
    FILE *file = fd < 0 ? NULL : fdopen(fd, mode);
    if (fd >= 0 && !file)
        close(fd);
    return file;
}

static int open_stream(struct outfile *out, const char *path, bool seeks, struct problem *problem)
{
    const int named = descriptor_named(path);
    out->file = stream_on(named >= 0 ? fcntl(named, F_DUPFD_CLOEXEC, 0)
                                     : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY),
                          "wb");
    if (!out->file)
        return complain(problem, "cannot open for writing: %s", strerror(errno));
    fcntl(fileno(out->file), F_SETPIPE_SZ, PIPE_BYTES);
    out->direct = !seeks;
    if (!seeks)
        return 0;
    out->behind_spool = out->file;
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : P_tmpdir;
    snprintf(out->staging, sizeof out->staging, "%s/.gpuimg-XXXXXX", folder);
    const int fd = mkostemp(out->staging, O_CLOEXEC);
    if (fd >= 0)
        unlink(out->staging);
    out->staging[0] = '\0';
    out->file = stream_on(fd, "w+b");
    if (!out->file)
        return complain(problem,
                        "cannot make a temporary file in %s: %s; TMPDIR chooses the folder", folder,
                        strerror(errno));
    return 0;
}

static void choose_staging_name(struct outfile *out)
{
    snprintf(out->staging, sizeof out->staging, "%.*s.gpuimg-%d-%" PRIx64,
             folder_length(out->target), out->target, gettid(), gpuimg_now());
    out->ticket = cleanup_add_file(out->staging);
}

/* A file without a name vanishes even at kill -9. Some file systems, such as NFS, have none. */
static int create_staged(struct outfile *out)
{
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s.", folder_length(out->target), out->target);
    const bool can_link = access("/proc/self/fd", X_OK) == 0;
    const int fd = can_link ? open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, DEFFILEMODE) : -1;
    if (fd >= 0)
        return fd;
    choose_staging_name(out);
    return open(out->staging, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, DEFFILEMODE);
}

int outfile_open(struct outfile *out, const char *path, bool seeks, struct problem *problem)
{
    if (outfile_is_stream(path))
        return open_stream(out, path, seeks, problem);
    if (outfile_resolve(path, out->target, problem))
        return -1;
    struct stat old;
    out->replaces = stat(out->target, &old) == 0;
    if (out->replaces && S_ISDIR(old.st_mode))
        return complain(problem, "a folder has this name; choose another");
    if (out->replaces && access(out->target, W_OK))
        return complain(problem, "cannot replace the file: %s", strerror(errno));
    const int fd = create_staged(out);
    out->file = stream_on(fd, "w+b");
    if (!out->file)
        return refuse_creation(problem);
    if (out->replaces) {
        /* Only root may keep the owner; others may still keep the group. */
        const bool kept =
            fchown(fd, old.st_uid, old.st_gid) == 0 || fchown(fd, -1, old.st_gid) == 0;
        fchmod(fd, old.st_mode & (kept ? ACCESSPERMS : S_IRWXU | S_IRWXO));
    }
    return 0;
}

bool outfile_take_turn(struct outfile *out, const char *path)
{
    char target[PATH_MAX];
    struct problem unused; /* outfile_open() finds it again */
    return outfile_is_stream(path) || outfile_resolve(path, target, &unused) ||
           original_take_turn(&out->original, target);
}

int outfile_copy_original(struct outfile *out, struct problem *problem)
{
    return out->target[0] ? original_copy(&out->original, out->target, fileno(out->file), problem)
                          : 0;
}

static int empty_spool(const struct outfile *out, struct problem *problem)
{
    char bytes[COPY_BYTES];
    rewind(out->file);
    for (size_t count; (count = fread(bytes, 1, sizeof bytes, out->file));) {
        if (fwrite(bytes, 1, count, out->behind_spool) != count)
            return write_failed(problem);
    }
    return ferror(out->file) || fflush(out->behind_spool) ? write_failed(problem) : 0;
}

int outfile_seal(struct outfile *out, struct problem *problem)
{
    if (fflush(out->file) || ferror(out->file))
        return write_failed(problem);
    if (out->behind_spool)
        return empty_spool(out, problem);
    /*
     * Sync before replacing a file, so that after a power cut it has the old contents or the new.
     */
    if (out->replaces && fdatasync(fileno(out->file)))
        return write_failed(problem);
    if (original_check(&out->original, out->target, problem))
        return -1;
    if (out->target[0] && !out->staging[0]) {
        char self[sizeof "/proc/self/fd/2147483647"];
        snprintf(self, sizeof self, "/proc/self/fd/%d", fileno(out->file));
        choose_staging_name(out);
        if (linkat(AT_FDCWD, self, AT_FDCWD, out->staging, AT_SYMLINK_FOLLOW))
            return refuse_creation(problem);
    }
    FILE *file = out->file;
    out->file = NULL;
    return fclose(file) ? write_failed(problem) : 0;
}

int outfile_commit(struct outfile *out, struct problem *problem)
{
    /* Again, since sealing the other outputs may have taken long. */
    if (original_check(&out->original, out->target, problem))
        return -1;
    if (out->staging[0] && rename(out->staging, out->target))
        return refuse_creation(problem);
    out->staging[0] = '\0';
    return 0;
}

void outfile_insert_in_name(const char *path, const char *part, char result[PATH_MAX])
{
    const char *extension = extension_of(path), *end = path + strlen(path);
    const char *dot = *extension && strlen(extension) < NAME_MAX / 2 ? extension - 1 : end;
    const int longest = folder_length(path) + NAME_MAX - strlen(part) - strlen(dot);
    snprintf(result, PATH_MAX, "%.*s%s%s", dot - path < longest ? (int)(dot - path) : longest, path,
             part, dot);
}

int outfile_commit_partial(struct outfile *out, struct problem *problem)
{
    char whole[PATH_MAX], older[PATH_MAX], part[sizeof ".partial.4294967295"];
    memcpy(whole, out->target, sizeof whole);
    outfile_insert_in_name(whole, ".partial", out->target);
    out->replaces = out->original.watched = false;
    if (outfile_seal(out, problem))
        return -1;
    struct stat status;
    for (unsigned number = 1; lstat(out->target, &status) == 0; number++) {
        snprintf(part, sizeof part, ".partial.%u", number);
        outfile_insert_in_name(whole, part, older);
        if (lstat(older, &status) && rename(out->target, older))
            return refuse_creation(problem);
    }
    return outfile_commit(out, problem);
}

void outfile_close(struct outfile *out)
{
    if (out->file)
        fclose(out->file);
    if (out->behind_spool)
        fclose(out->behind_spool);
    if (out->staging[0])
        unlink(out->staging);
    cleanup_forget_file(out->ticket);
    original_release(&out->original);
}
