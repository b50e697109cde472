/* Refuses a command line whose channels do not suit the rest of it. */
#include "client/ctl/ctl.h"
#include "client/ctl/submit/submit.h"

static void check_input(const struct request *request, const char *input)
{
    const struct read_options *read = &request->read;
    ctl_check_channel(input);
    if (read->series_length > 1 || request->stack)
        ctl_usage("%s must be the only input, without --stack; run a command for each channel",
                  input);
    /* These may describe a job input. */
    if ((read->raw || read->axes) && !request->job_inputs->count)
        ctl_usage("%s describes its own frames, so leave out %s", input,
                  read->raw ? "--raw" : "--axes");
}

static void check_output(const struct request *request, const char *output)
{
    ctl_check_channel(output);
    if (request->input_count > 1)
        ctl_usage("%s takes one input; --stack joins several files into one", output);
}

void channel_usage_check(const struct request *request)
{
    bool subscribes = false, publishes = false;
    for (size_t i = 0; i < request->read.series_length; i++) {
        if (channel_name_of(request->inputs[i])) {
            check_input(request, request->inputs[i]);
            subscribes = true;
        }
    }
    for (unsigned i = 0; i < request->output_count; i++) {
        if (channel_name_of(request->outputs[i])) {
            check_output(request, request->outputs[i]);
            publishes = true;
        }
    }
    if (!subscribes && (request->read.latest || request->read.wait_ms))
        ctl_usage("%s is for an input channel:NAME", request->read.latest ? "--latest" : "--wait");
    if (!publishes && (request->is_public || request->ring || request->rate > 0))
        ctl_usage("%s is for an output channel:NAME", request->is_public ? "--public"
                                                      : request->ring    ? "--ring"
                                                                         : "--rate");
}
