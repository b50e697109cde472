/* Finds the stack in an HDF5 file that a path, or the lack of one, means. */
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "client/ctl/formats/hdf5_array.h"

enum { MAX_DEPTH = 32, MAX_LISTED = 12, LIST_CAPACITY = 1200 };

/* An array is taken without being named only if there is no other of its kind or a better one. */
enum kind { KIND_STACK, KIND_FRAME, KIND_ROW, KINDS };

struct candidates {
    unsigned count, listed;
    struct hdf5_stack first;
    char list[LIST_CAPACITY]; /* with a comma before each */
};

struct search {
    struct hdf5_stack at; /* the object that is being looked at */
    unsigned depth;
    void *seen; /* a tsearch() tree of the objects so far, since several links may lead to one */
    struct candidates kinds[KINDS];
    bool incomplete; /* something could not be looked at, for the reason in `obstacle` */
    struct problem obstacle;
};

static bool append_name(char path[HDF5_PATH_CAPACITY], const char *name)
{
    const size_t length = name[0] == '/' ? 0 : strlen(path), room = HDF5_PATH_CAPACITY - length;
    const bool has_slash = name[0] == '/' || (length && path[length - 1] == '/');
    return (size_t)snprintf(path + length, room, "%s%s", has_slash ? "" : "/", name) < room;
}

static herr_t note_number(hid_t group, const char *name, const H5L_info_t *link, void *user)
{
    (void)group, (void)link;
    struct hdf5_stack *stack = user;
    char expected[HDF5_TEXT_CAPACITY];
    if (strncmp(name, HDF5_NUMBERED_PREFIX, strlen(HDF5_NUMBERED_PREFIX)) != 0)
        return 0;
    const unsigned number = strtoul(name + strlen(HDF5_NUMBERED_PREFIX), NULL, 10);
    snprintf(expected, sizeof expected, HDF5_NUMBERED_FORMAT, number);
    /* A longer number, such as a date, does not count data files. */
    if (strcmp(name, expected) != 0 || strlen(name) != strlen(HDF5_NUMBERED_PREFIX "000001"))
        return 0;
    stack->numbered = true;
    stack->first = MIN(stack->first, number);
    stack->last = MAX(stack->last, number);
    return 0;
}

static bool find_numbered(hid_t group, struct hdf5_stack *stack)
{
    stack->numbered = false;
    stack->first = 1;
    stack->last = 0;
    if (h5.Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, note_number, stack) < 0)
        stack->numbered = false;
    return stack->numbered;
}

/* The member that one of NeXus's attributes names, if the group has it. */
static bool get_member_name(hid_t group, const char *attribute, char (*name)[HDF5_TEXT_CAPACITY])
{
    return hdf5_get_texts(group, attribute, 1, name) && h5.Lexists(group, *name, H5P_DEFAULT) > 0;
}

static void add_candidate(struct search *search, enum kind kind, const char *shape)
{
    struct candidates *candidates = &search->kinds[kind];
    if (!candidates->count++)
        candidates->first = search->at;
    char line[LIST_CAPACITY];
    const size_t used = strlen(candidates->list);
    const size_t length = snprintf(line, sizeof line, ", %s %s", search->at.path, shape);
    if (candidates->listed == MAX_LISTED || used + length >= LIST_CAPACITY)
        return;
    memcpy(candidates->list + used, line, length + 1);
    candidates->listed++;
}

static void visit_data_set(struct search *search, hid_t set)
{
    struct hdf5_array array;
    struct problem unused;
    h5.Iinc_ref(set);
    if (hdf5_array_open(&array, set, &unused) == 0 && array.rank) {
        char shape[H5S_MAX_RANK * sizeof ", 18446744073709551615" + sizeof ") complex f64"];
        char *end = shape;
        for (unsigned axis = 0; axis < array.rank; axis++)
            end += sprintf(end, "%s%llu", axis ? ", " : "(", (unsigned long long)array.shape[axis]);
        sprintf(end, ") %s%s", array.is_complex ? "complex " : "", gpuimg_type_name(array.type));
        add_candidate(search,
                      array.rank > 2    ? KIND_STACK
                      : array.rank == 2 ? KIND_FRAME
                                        : KIND_ROW,
                      shape);
    }
    hdf5_array_close(&array);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(a, b);
}

static bool is_new(struct search *search, hid_t object)
{
    char file[PATH_MAX] = "", real[PATH_MAX], *key;
    H5G_stat_t status = {0};
    h5.Fget_name(object, file, sizeof file);
    h5.Gget_objinfo(object, ".", true, &status);
    if (asprintf(&key, "%lx %lx %s", status.objno[0], status.objno[1],
                 realpath(file, real) ? real : file) < 0)
        return true;
    char *const *node = tsearch(key, &search->seen, compare_keys);
    const bool seen = node && *node != key;
    if (!node || seen)
        free(key);
    return !seen;
}

static void note_obstacle(struct search *search, const struct problem *problem)
{
    if (!search->incomplete)
        problem_set(&search->obstacle, "%s: %s", search->at.path, problem->text);
    search->incomplete = true;
}

static void visit(struct search *search, hid_t object);

static herr_t visit_member(hid_t group, const char *name, const H5L_info_t *link, void *user)
{
    struct search *search = user;
    struct problem problem;
    const size_t length = strlen(search->at.path);
    const hid_t object = append_name(search->at.path, name) && search->depth < MAX_DEPTH
                             ? hdf5_follow(group, name, &problem)
                             : complain(&problem, "it lies too deep in the file");
    /* A soft link that leads nowhere hides nothing: what is in the file has a hard link too. */
    if (object < 0 && (!link || link->type != H5L_TYPE_SOFT))
        note_obstacle(search, &problem);
    search->depth++;
    if (object >= 0)
        visit(search, object);
    search->depth--;
    hdf5_release(object);
    search->at.path[length] = '\0';
    return 0;
}

static void visit(struct search *search, hid_t object)
{
    char signal[HDF5_TEXT_CAPACITY];
    struct problem problem;
    search->at.numbered = false;
    if (!is_new(search, object))
        return;
    if (h5.Iget_type(object) != H5I_GROUP) {
        visit_data_set(search, object);
    } else if (!find_numbered(object, &search->at)) {
        if (h5.Literate(object, H5_INDEX_NAME, H5_ITER_INC, NULL, visit_member, search) < 0) {
            hdf5_refuse(&problem);
            note_obstacle(search, &problem);
        }
    } else if (get_member_name(object, "signal", &signal) &&
               strncmp(signal, HDF5_NUMBERED_PREFIX, strlen(HDF5_NUMBERED_PREFIX)) != 0) {
        visit_member(object, signal, NULL, search);
    } else {
        char members[HDF5_TEXT_CAPACITY];
        snprintf(members, sizeof members, "(" HDF5_NUMBERED_FORMAT " to " HDF5_NUMBERED_FORMAT ")",
                 search->at.first, search->at.last);
        add_candidate(search, KIND_STACK, members);
    }
}

static void search_from(struct search *search, hid_t group, const char *path)
{
    *search = (struct search){0};
    append_name(search->at.path, path);
    visit(search, group);
    tdestroy(search->seen, free);
    search->seen = NULL;
}

/* Follows what `problem` says with the candidates. */
static int list_candidates(const struct search *search, struct problem *problem)
{
    const struct problem start = *problem;
    char list[LIST_CAPACITY] = "", more[HDF5_TEXT_CAPACITY] = "";
    unsigned listed = 0, unlisted = 0;
    for (const struct candidates *kind = search->kinds; kind < search->kinds + KINDS; kind++) {
        const size_t length = strlen(list);
        const bool fits =
            listed + kind->listed <= MAX_LISTED && length + strlen(kind->list) < sizeof list;
        if (fits)
            memcpy(list + length, kind->list, strlen(kind->list) + 1);
        listed += fits ? kind->listed : 0;
        unlisted += kind->count - (fits ? kind->listed : 0);
    }
    if (unlisted)
        snprintf(more, sizeof more, " and %u more, which 'h5ls -r' shows", unlisted);
    return complain(problem, "%s; %s%s%s%s%s", start.text,
                    listed + unlisted ? "name one of these, as in FILE:/path:"
                                      : "it has no array of numbers",
                    list + (listed > 0), more, search->incomplete ? "; not searched is " : "",
                    search->obstacle.text);
}

static int take_only(hid_t group, bool table, struct hdf5_stack *stack, struct problem *problem)
{
    struct search search;
    search_from(&search, group, stack->path);
    const struct candidates *best = search.kinds;
    while (!best->count && best < search.kinds + KINDS - 1)
        best++;
    /* A table is as likely to be the mask beside a stack as the stack. */
    const bool rival = table && best == search.kinds && search.kinds[KIND_FRAME].count;
    /* What a broken link leads to may be the stack, and the one frame here only its mask. */
    if (best->count == 1 && !rival && !search.incomplete) {
        *stack = best->first;
        return 0;
    }
    problem_set(problem, "%s %s", strcmp(stack->path, "/") == 0 ? "the file" : stack->path,
                best->count ? "does not say which data set is meant" : "has no frames");
    return list_candidates(&search, problem);
}

/* Makes `stack` that of a group, and returns 0; or puts the member to go on with in its path. */
static int enter_group(hid_t group, bool table, struct hdf5_stack *stack, struct problem *problem)
{
    char name[HDF5_TEXT_CAPACITY];
    const bool named =
        get_member_name(group, "signal", &name) || get_member_name(group, "default", &name);
    if (find_numbered(group, stack) &&
        (!named || strncmp(name, HDF5_NUMBERED_PREFIX, strlen(HDF5_NUMBERED_PREFIX)) == 0))
        return 0;
    stack->numbered = false;
    if (!named)
        return take_only(group, table, stack, problem);
    return append_name(stack->path, name) ? 1 : complain(problem, "the path is too long");
}

int hdf5_find(hid_t root, const struct read_options *options, struct hdf5_stack *stack,
              struct problem *problem)
{
    *stack = (struct hdf5_stack){.path = "/"};
    if (options->data_set && !append_name(stack->path, options->data_set))
        return complain(problem, "the data set's path is too long");
    for (unsigned depth = 0; depth < MAX_DEPTH; depth++) {
        const hid_t object = hdf5_follow(root, stack->path, problem);
        if (object == HDF5_ABSENT) {
            struct search search;
            search_from(&search, root, "/");
            return list_candidates(&search, problem);
        }
        if (object < 0)
            return blame(problem, stack->path);
        const int result = h5.Iget_type(object) == H5I_GROUP
                               ? enter_group(object, options->table, stack, problem)
                               : 0;
        hdf5_release(object);
        if (result <= 0)
            return result;
    }
    return complain(problem, "NeXus's 'default' attributes lead in a circle; name a data set, as "
                             "in FILE:/path");
}
