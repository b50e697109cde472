/* Plans: chains that the daemon has checked and prepared. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/lib/blueprint_write.h"
#include "client/lib/client.h"

static int open_value_store(gpuimg_client *client)
{
    pthread_mutex_lock(&client->lock);
    const int status =
        client->values ? GPUIMG_OK : value_store_create(client->depth, &client->values);
    pthread_mutex_unlock(&client->lock);
    return status;
}

/* A long text is cut between characters, and then ends with dots. */
static void set_label(gpuimg_plan *plan, const char *chain)
{
    size_t length = strnlen(chain, sizeof plan->label);
    const bool is_cut = length == sizeof plan->label;
    if (is_cut)
        length -= sizeof "...";
    while (length && (chain[length] & 0xc0) == 0x80) /* the middle of a UTF-8 character */
        length--;
    snprintf(plan->label, sizeof plan->label, "%.*s%s", (int)length, chain, is_cut ? "..." : "");
}

int gpuimg_plan_create(gpuimg_client *client, const char *chain, const struct gpuimg_layout *input,
                       const struct gpuimg_table *tables, size_t table_count, gpuimg_plan **plan)
{
    if (plan)
        *plan = NULL;
    if (!chain || !plan || (table_count && !tables))
        return api_null_argument();
    int status = client_check(client);
    if (status)
        return status;
    gpuimg_plan *made = calloc(1, sizeof *made);
    if (!made)
        return api_fail(GPUIMG_ERR_NO_MEMORY, "no memory for a plan");

    struct blueprint_file file;
    status = blueprint_write(chain, input, tables, table_count, &file);
    made->object = (struct object){.client = client,
                                   .kind = OBJECT_PLAN,
                                   .fd = file.fd,
                                   .bytes = file.bytes,
                                   .features = file.features};
    made->variables.count = file.variable_count;
    memcpy(made->variables.each, file.variables, sizeof file.variables);
    made->inputs = file.inputs;
    set_label(made, chain);
    if (!status && file.variable_count)
        status = open_value_store(client);
    if (!status)
        status = object_add(&made->object);
    if (status) {
        close_fd(&made->object.fd);
        free(made);
        return status;
    }
    *plan = made;
    return GPUIMG_OK;
}

void gpuimg_plan_destroy(gpuimg_plan *plan)
{
    if (!plan)
        return;
    object_await_jobs(&plan->object);
    object_release(&plan->object, true);
}

void gpuimg_plan_release(gpuimg_plan *plan)
{
    if (plan)
        object_release(&plan->object, false);
}

unsigned gpuimg_plan_outputs(const gpuimg_plan *plan)
{
    return plan ? plan->summary.output_count : 0;
}

int gpuimg_plan_output(const gpuimg_plan *plan, unsigned output, struct gpuimg_layout *layout)
{
    if (output >= gpuimg_plan_outputs(plan))
        return api_fail(GPUIMG_ERR_INVALID,
                        "there is no output %u; the plan has %u, counted from 0", output,
                        gpuimg_plan_outputs(plan));
    return layout_export(&plan->summary.outputs[output].layout, layout);
}

uint64_t gpuimg_plan_output_group(const gpuimg_plan *plan, unsigned output)
{
    return output < gpuimg_plan_outputs(plan) ? plan->summary.outputs[output].group : 1;
}

uint64_t gpuimg_plan_frame_multiple(const gpuimg_plan *plan)
{
    return plan ? plan->summary.frame_multiple : 1;
}

uint64_t gpuimg_plan_state_bytes(const gpuimg_plan *plan)
{
    return plan ? plan->summary.state_bytes : 0;
}

uint64_t gpuimg_plan_input_chunk_stride(const gpuimg_plan *plan)
{
    return plan ? place_chunk_stride(&plan->summary, PLACE_INPUT) : 0;
}

uint64_t gpuimg_plan_output_chunk_stride(const gpuimg_plan *plan, unsigned output)
{
    return output < gpuimg_plan_outputs(plan)
               ? place_chunk_stride(&plan->summary, PLACE_OUTPUT + (int)output)
               : 0;
}

unsigned gpuimg_plan_values(const gpuimg_plan *plan)
{
    return plan ? plan->variables.count : 0;
}

int gpuimg_plan_value(const gpuimg_plan *plan, unsigned index, struct gpuimg_value_info *info)
{
    if (index >= gpuimg_plan_values(plan))
        return api_fail(GPUIMG_ERR_INVALID, "there is no value %u; the plan has %u, counted from 0",
                        index, gpuimg_plan_values(plan));
    const struct variable_descriptor *variable = &plan->variables.each[index];
    const struct gpuimg_value_info found = {sizeof found, variable->name, variable->width,
                                            plan->variables.groups[index]};
    const int status = struct_check(info, "gpuimg_value_info");
    if (!status)
        struct_write(info, &found, sizeof found);
    return status;
}

unsigned gpuimg_plan_inputs(const gpuimg_plan *plan)
{
    return plan ? plan->inputs.count : 0;
}

int gpuimg_plan_input(const gpuimg_plan *plan, unsigned index, struct gpuimg_input_info *info)
{
    if (index >= gpuimg_plan_inputs(plan))
        return api_fail(GPUIMG_ERR_INVALID,
                        "there is no job input %u; the plan has %u, counted from 0", index,
                        gpuimg_plan_inputs(plan));
    const struct input_summary *input = &plan->inputs.each[index];
    const struct gpuimg_input_info found = {sizeof found, input->name + 1, input->group};
    const int status = struct_check(info, "gpuimg_input_info");
    if (!status)
        struct_write(info, &found, sizeof found);
    return status;
}
