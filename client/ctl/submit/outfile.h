/* An output file that appears whole or not at all. Pipes and devices are written directly. */
#ifndef CTL_SUBMIT_OUTFILE_H
#define CTL_SUBMIT_OUTFILE_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

#include "client/ctl/formats/problem.h"
#include "client/ctl/submit/original.h"

/* What pipes are asked to hold, for fewer wake-ups with large frames. A refusal does no harm. */
enum { PIPE_BYTES = 1 << 20 };

struct outfile {
    FILE *file;  /* write here */
    bool direct; /* a reader may be waiting for what is written, so flush often */

    FILE *behind_spool;     /* the pipe that gets `file` at the end, if `file` is a spool */
    char target[PATH_MAX];  /* the name to take; empty for a pipe or device */
    char staging[PATH_MAX]; /* the name until then; empty while it has none */
    int ticket;             /* for removing `staging` at a signal */
    bool replaces;
    struct original original; /* of a file that is added to */
};

/* Whether `path` is "-", or names a pipe, a device, a channel or an open descriptor. */
bool outfile_is_stream(const char *path);

/* Follows symbolic links, also dangling ones, to the file that writing to `path` would change. */
int outfile_resolve(const char *path, char target[PATH_MAX], struct problem *problem);

/* With `seeks`, `file` can seek and be read. Call outfile_close() even after a failure. */
int outfile_open(struct outfile *out, const char *path, bool seeks, struct problem *problem);

/*
 * To add to a file: take the turn, which fails while another gpuimgctl has it; open the output; and
 * fill that with what the file has now. Neither does anything for a pipe or a device.
 */
bool outfile_take_turn(struct outfile *out, const char *path);
int outfile_copy_original(struct outfile *out, struct problem *problem);

/* Does all that may fail for want of space. Seal every output before committing any. */
int outfile_seal(struct outfile *out, struct problem *problem);
int outfile_commit(struct outfile *out, struct problem *problem);

/* Puts `part` before the extension, and shortens a name that would then be too long. */
void outfile_insert_in_name(const char *path, const char *part, char result[PATH_MAX]);

/*
 * Seals a file and commits it as NAME.partial.EXT, which becomes `target`. An earlier file of that
 * name moves to NAME.partial.1.EXT, or to the next number that is free.
 */
int outfile_commit_partial(struct outfile *out, struct problem *problem);

/* Discards what was not committed. Accepts a zeroed struct. */
void outfile_close(struct outfile *out);

#endif
