/* Makes plans from chain text, with no daemon around them. */
#ifndef TESTS_UNIT_PLANS_H
#define TESTS_UNIT_PLANS_H

#include "tests/unit/checks.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/lib/blueprint_write.h"
#include "daemon/plan/plan.h"

/* `frame` is as for gpuimg_layout_parse. */
static inline struct plan *make_plan_on(const struct backend *backend, const char *chain,
                                        const char *frame)
{
    static struct config config;
    static struct account account;
    struct error error;
    if (!config.slots) {
        assert_int_equal(
            config_load(&config, &(struct config_source){"/dev/null", 0, NULL}, &error), 0);
        quota_configure(&config);
        assert_int_equal(account_open(&account, geteuid(), &error), 0);
    }

    struct gpuimg_layout layout = {.size = sizeof layout};
    struct blueprint_file file;
    assert_int_equal(gpuimg_layout_parse(frame, &layout), 0);
    assert_int_equal(blueprint_write(chain, &layout, NULL, 0, &file), 0);
    void *data = mmap(NULL, file.bytes, PROT_READ, MAP_PRIVATE, file.fd, 0);
    struct blueprint blueprint;
    struct plan *plan = NULL;
    assert_int_equal(blueprint_read(data, file.bytes, &blueprint, &error), 0);
    assert_int_equal(plan_create(&blueprint, &config, backend, &account, &plan, &error), 0);
    munmap(data, file.bytes);
    close(file.fd);
    return plan;
}

static inline struct plan *make_plan(const char *chain, const char *frame)
{
    return make_plan_on(&cpu_backend, chain, frame);
}

/* The stage at `index`, or NULL past the last. */
static inline const struct stage *stage_at(const struct plan *plan, int index)
{
    return index < plan->graph.node_count ? &plan->graph.nodes[index].stage : NULL;
}

/* Zeroed frames without padding. The caller frees `data`. */
static inline struct view make_frames(struct shape shape, int64_t frames)
{
    const int64_t row = shape.width * shape.channels * sample_bytes(shape.type);
    return (struct view){.data = calloc(frames * shape.height, row),
                         .row_stride = row,
                         .frame_stride = row * shape.height,
                         .width = shape.width,
                         .height = shape.height,
                         .type = shape.type,
                         .channels = shape.channels};
}

#endif
