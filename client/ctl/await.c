/* Tells a long job from a stopped daemon, by asking for the status now and then. */
#include "client/ctl/await.h"

#include <stdlib.h>

int await_probe(gpuimg_client *client)
{
    char *status;
    const int error = gpuimg_status(client, &status);
    free(status);
    return error;
}

int await_completion(gpuimg_client *client, struct gpuimg_completion *completion)
{
    int error;
    while ((error = gpuimg_wait(client, completion, AWAIT_PROBE_MS)) == GPUIMG_ERR_TIMEOUT) {
        if (await_probe(client) == GPUIMG_ERR_TIMEOUT) {
            gpuimg_hang_up(client, 0);
            break;
        }
    }
    return error;
}

int await_run(gpuimg_client *client, const struct gpuimg_job *job)
{
    struct gpuimg_completion completion = {.size = sizeof completion};
    int error = gpuimg_submit(client, job, 0);
    if (!error)
        error = await_completion(client, &completion);
    return error ? error : completion.status;
}
