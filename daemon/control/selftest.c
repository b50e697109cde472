/* Rotates a small frame the way a client would: through a ring, a pinned buffer and a slot. */
#include "daemon/control/selftest.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "proto/clock.h"
#include "proto/memfd.h"

#define WIDTH 67
#define HEIGHT 45
#define FRAME_BYTES (WIDTH * HEIGHT)
#define ID 1
#define PATIENCE_NS (60 * NS_PER_S)
#define POLL_US 200

static int add_objects(struct client *client, const struct config *config,
                       const struct backend *backend, struct account *account, uint8_t **frames,
                       struct error *error)
{
    static const double degrees = 90;
    static const struct op_descriptor rotate = {.name = "rotate", .args[0].count = 1};
    const struct blueprint blueprint = {
        .input = {GPUIMG_U8, 1, WIDTH, HEIGHT, WIDTH, FRAME_BYTES},
        .op_count = 1,
        .ops = &rotate,
        .values = &degrees,
    };
    struct plan *plan;
    if (plan_create(&blueprint, config, backend, account, &plan, error) ||
        client_set(client, HANDLE_PLAN, ID, plan, error))
        return error->code;

    struct buffer *buffer = NULL;
    int fd = memfd_of_size("gpuimg-selftest", 2 * FRAME_BYTES);
    if (fd < 0)
        error_format(error, GPUIMG_ERR_SYSTEM, "cannot make shared memory: %s",
                     memfd_strerror(errno));
    else
        buffer_create(fd, 2 * FRAME_BYTES, backend, account, &client->broken, &buffer, error);
    close_fd(&fd);
    if (!buffer)
        return error->code;
    *frames = buffer->data;
    return client_set(client, HANDLE_BUFFER, ID, buffer, error);
}

static int rotate_frame(struct client *client, struct engine *engine, uint8_t *in,
                        struct error *error)
{
    for (int i = 0; i < FRAME_BYTES; i++)
        in[i] = (uint8_t)(1 + i % 251);
    const struct job_entry job = {
        .plan = ID,
        .frames = 1,
        .places = {[PLACE_INPUT] = {.buffer = ID},
                   [PLACE_OUTPUT] = {.buffer = ID, .offset = FRAME_BYTES}},
    };
    ring_submit(&client->ring, 0, &job, false);
    engine_attach(engine, client);
    for (const uint64_t deadline = clock_now() + PATIENCE_NS; !ring_completed(&client->ring);) {
        if (clock_now() > deadline)
            engine_fail(engine, "the self-test job did not finish");
        usleep(POLL_US);
    }
    engine_detach(engine, client);
    while (!engine_collect(engine))
        usleep(POLL_US);

    const uint8_t *out = in + FRAME_BYTES;
    for (int y = 0; y < WIDTH; y++)
        for (int x = 0; x < HEIGHT; x++)
            if (out[y * HEIGHT + x] != in[(HEIGHT - 1 - x) * WIDTH + y])
                return fail(error, GPUIMG_ERR_DEVICE, "a rotation gave a wrong pixel at %d,%d", x,
                            y);
    return GPUIMG_OK;
}

static int run_as_client(const struct config *config, const struct backend *backend,
                         struct engine *engine, struct account *account, struct error *error)
{
    struct client *client;
    struct message_fds fds;
    if (client_create(1, GPUIMG_PRIORITY_NORMAL, 0, &client, &fds, error))
        return error->code;
    uint8_t *frames = NULL;
    int status = add_objects(client, config, backend, account, &frames, error);
    if (!status && frames)
        status = rotate_frame(client, engine, frames, error);
    client_destroy(client);
    message_fds_close(&fds);
    return status;
}

int selftest_run(const struct config *config, const struct backend *backend, struct engine *engine,
                 struct error *error)
{
    /* The configured limits are for clients, and may be as low as 0. */
    struct config unlimited = *config;
    for (int i = 0; i < RESOURCE_COUNT; i++)
        unlimited.client_limit[i] = unlimited.user_limit[i] = UINT64_MAX;
    quota_configure(&unlimited);

    struct account account;
    int status = account_open(&account, geteuid(), error);
    if (!status) {
        status = run_as_client(config, backend, engine, &account, error);
        account_close(&account);
    }
    quota_configure(config);
    /* The engine is idle, and operators should count only their clients' jobs. */
    memset(&engine_pipeline(engine)->totals, 0, sizeof(struct stats));
    return status ? error_prefix(error, "the self-test failed") : GPUIMG_OK;
}
