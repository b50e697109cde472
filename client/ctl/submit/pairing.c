/* Decides which rows an input gets, and how many frames they call for. */
#include "client/ctl/submit/pairing.h"

#include <inttypes.h>

enum { PHRASE_CAPACITY = 96 };

static uint64_t frames_of(const struct value *value)
{
    return value->rows * value->group;
}

/* Finds `counted`, and sees that the other files are for as many frames. */
static int count_rows(struct pairing *pairing, struct problem *problem)
{
    const struct value *first = NULL;
    for (size_t i = 0; i < pairing->values.count; i++) {
        const struct value *value = &pairing->values.list[i];
        if (value->rows == 1)
            continue;
        if (first && frames_of(value) != frames_of(first))
            return complain(problem,
                            "--value %s=%s has rows for %" PRIu64
                            " frames, but %s=%s has them for %" PRIu64,
                            first->name, first->given, frames_of(first), value->name, value->given,
                            frames_of(value));
        pairing->may_repeat = value->group == 1 && (!first || pairing->may_repeat);
        if (!first) {
            first = value;
            pairing->counted = &pairing->task->request->values.list[i];
            pairing->frames = frames_of(value);
        }
    }
    return 0;
}

/* Several inputs of one frame each share the rows out. Stacks each take all of them. */
static void share_rows(struct pairing *pairing)
{
    const uint64_t frames = pairing->reader->frames;
    const bool shares = pairing->may_repeat && (frames == 1 || frames == LENGTH_UNKNOWN) &&
                        pairing->frames == pairing->task->request->input_count;
    pairing->may_repeat = false;
    if (!shares)
        return;
    pairing->frames = 1;
    for (size_t i = 0; i < pairing->values.count; i++) {
        struct value *value = &pairing->values.list[i];
        value->numbers += value->rows > 1 ? pairing->task->index * value->width : 0;
        value->rows = 1;
    }
}

/* `at_least` says that the input may have more frames than were counted. */
static int refuse_count(const struct pairing *pairing, uint64_t frames, bool at_least,
                        struct problem *problem)
{
    const struct request *request = pairing->task->request;
    const struct value *value = pairing->counted;
    const uint64_t group = values_find(&pairing->values, value->name)->group;
    char grouped[PHRASE_CAPACITY] = "", cure[PHRASE_CAPACITY];
    if (group > 1)
        snprintf(grouped, sizeof grouped, " for %" PRIu64 " frames each", group);
    if (request->input_count > 1 && (frames == 1 || pairing->frames == 1))
        snprintf(cure, sizeof cure, "give a row for each of the %zu inputs, of one frame each",
                 request->input_count);
    else
        snprintf(cure, sizeof cure, "give a row for each, or stop early with --count %" PRIu64,
                 frames < pairing->frames ? frames : pairing->frames);
    return complain(problem,
                    "it has %s%" PRIu64 " frame%s, but --value %s=%s has %" PRIu64 " rows%s; %s",
                    at_least ? "at least " : "", frames, frames == 1 ? "" : "s", value->name,
                    value->given, value->rows, grouped, cure);
}

int pairing_make(struct pairing *pairing, const struct task *task, const struct reader *reader,
                 struct problem *problem)
{
    const struct request *request = task->request;
    *pairing = (struct pairing){
        .task = task, .reader = reader, .values = request->values, .frames = LENGTH_UNKNOWN};
    if (values_bind(&pairing->values, task->session->plan, problem) || count_rows(pairing, problem))
        return -1;
    if (!pairing->counted)
        return 0;
    if (request->input_count > 1)
        share_rows(pairing);
    /* --count cuts the rows as it cuts the frames. */
    if (request->read.count && request->read.count < pairing->frames)
        pairing->frames = request->read.count;
    const uint64_t length = pairing_length(pairing);
    return length == LENGTH_UNKNOWN || length == pairing->frames
               ? 0
               : refuse_count(pairing, length, false, problem);
}

bool pairing_repeats(const struct pairing *pairing)
{
    return pairing->may_repeat && pairing->reader->frames == 1 && pairing->frames > 1;
}

uint64_t pairing_length(const struct pairing *pairing)
{
    return pairing_repeats(pairing) ? pairing->frames : reader_length(pairing->reader);
}

int pairing_check_end(const struct pairing *pairing, uint64_t submitted, struct problem *problem)
{
    const uint64_t read = pairing->reader->done;
    if (!pairing->counted || (submitted == pairing->frames && read <= submitted))
        return 0;
    return refuse_count(pairing, read, read > submitted, problem);
}
