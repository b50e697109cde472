/* Runs a plan's own kernels directly, with all the frames in one part. */
#include "tests/bench/baselines/baselines.h"

#include <string.h>
#include <sys/mman.h>

#include "client/lib/api.h"
#include "client/lib/blueprint_write.h"
#include "daemon/plan/place.h"
#include "proto/message.h"

struct bench {
    struct account account;
    struct plan *plan;
    struct placement placement;
    uint8_t *slot, *host;
    uint64_t input_bytes, host_bytes;
};

static int make_plan(const struct workload *workload, struct bench *bench)
{
    struct config_override roomy[] = {{"slot_size", "16G"}, {"part_size", "64G"}};
    const struct config_source source = {"/dev/null", 2, roomy};
    struct config config;
    struct blueprint_file file;
    if (config_load(&config, &source, last_error()) ||
        blueprint_write(workload->chain, workload->layout, workload->tables, workload->table_count,
                        &file))
        return last_error()->code;
    quota_configure(&config);
    account_open(&bench->account, 0, last_error());

    void *data = mmap(NULL, file.bytes, PROT_READ, MAP_PRIVATE, file.fd, 0);
    struct blueprint blueprint;
    if (!blueprint_read(data, file.bytes, &blueprint, last_error()))
        plan_create(&blueprint, &config, &cuda_backend, &bench->account, &bench->plan,
                    last_error());
    munmap(data, file.bytes);
    close_fd(&file.fd);
    return bench->plan ? GPUIMG_OK : last_error()->code;
}

static void run_kernels(void *context, cudaStream_t stream)
{
    const struct bench *bench = context;
    const struct graph *graph = &bench->plan->graph;
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        const struct stage *stage = &node->stage;
        struct stage_io io = placed_stage_io(graph, &bench->placement, node, bench->slot, 0);
        for (; io.pass < stage->passes; io.pass++)
            stage->kind->cuda(stage->params, &io, stream);
    }
}

static void run_round_trip(void *context, cudaStream_t stream)
{
    const struct bench *bench = context;
    const struct placed *in = &bench->placement.arrays[0];
    const struct graph *graph = &bench->plan->graph;
    const struct placed *out =
        &bench->placement.arrays[graph->ports[graph_next_output(graph, NO_PORT)].array];
    cudaMemcpyAsync(bench->slot + in->offset, bench->host, bench->input_bytes,
                    cudaMemcpyHostToDevice, stream);
    run_kernels(context, stream);
    cudaMemcpyAsync(bench->host + bench->input_bytes, bench->slot + out->offset,
                    bench->placement.down, cudaMemcpyDeviceToHost, stream);
}

static double measure(const struct workload *workload, void (*work)(void *, cudaStream_t),
                      int on_host)
{
    struct bench bench = {0};
    if (make_plan(workload, &bench) || !bench.plan)
        return last_error()->code;
    const struct part part = {.frames = workload->frames, .last = true, .tile_port = NO_PORT};
    const struct job_memory memory = plain_memory(bench.plan);
    bench.plan->graph.arrays[0].needed = whole_frame(bench.plan->graph.arrays[0].shape);
    place_part(bench.plan, &part, &memory, &bench.placement);
    cudaMalloc((void **)&bench.slot, bench.placement.bytes);

    const struct view in = placed_view(&bench.placement.arrays[0], bench.slot);
    const int64_t row = view_row_bytes(&in), rows = in.height * workload->frames;
    cudaMemcpy2D(in.data, in.row_stride, workload->data, bench.plan->plain[0].row_stride, row, rows,
                 cudaMemcpyHostToDevice);
    if (on_host) {
        bench.input_bytes = row * rows;
        bench.host_bytes = bench.input_bytes + bench.placement.down;
        bench.host = pinned_create(bench.host_bytes);
        memcpy(bench.host, workload->data, bench.input_bytes);
    }
    double seconds = checked(0);
    if (seconds >= 0)
        seconds = workload->pace ? time_paced(work, &bench, workload->pace)
                                 : time_median(work, &bench, on_host);

    if (bench.host)
        pinned_destroy(bench.host, bench.host_bytes);
    cudaFree(bench.slot);
    plan_destroy(bench.plan);
    account_close(&bench.account);
    return seconds;
}

double baseline_resident(const struct workload *workload)
{
    return measure(workload, run_kernels, 0);
}

double baseline_round_trip(const struct workload *workload)
{
    return measure(workload, run_round_trip, 1);
}
