/*
 * What the `gpuimg` element does with buffers, events and queries.
 *
 * The streaming thread submits frames, and the task in flights.c pushes them. Whatever else is in
 * the stream first waits until they have all been pushed, and so keeps its place.
 */
#include <string.h>

#include "filter.h"
#include "pool.h"

/* ---- Caps ---- */

void filter_stream_clear(GstGpuimg *self)
{
    conversion_clear(&self->conversion);
    store_close(g_steal_pointer(&self->inputs));
    store_close(g_steal_pointer(&self->outputs));
}

static void fit_store(GstGpuimg *self, struct store **store, const struct video *before,
                      const struct video *now)
{
    if (*store && before->info.size == now->info.size)
        return;
    store_close(*store);
    *store = store_create(self->connection, now->info.size);
}

/* No frame is in flight. */
static GstFlowReturn negotiate(GstGpuimg *self, const GstCaps *input)
{
    gst_pad_check_reconfigure(self->source);
    g_autoptr(GstCaps) allowed = gst_pad_peer_query_caps(self->source, NULL);
    g_autoptr(GError) error = NULL;
    struct conversion next = {0};
    if (!conversion_create(&next, self->connection->client, &self->recipe, input, allowed,
                           &error)) {
        conversion_clear(&next);
        gst_pad_mark_reconfigure(self->source);
        return flights_fail(&self->flights, error);
    }
    fit_store(self, &self->inputs, &self->conversion.input, &next.input);
    fit_store(self, &self->outputs, &self->conversion.output, &next.output);
    conversion_clear(&self->conversion);
    self->conversion = next;
    GST_OBJECT_LOCK(self);
    self->properties.values_are_new = true; /* the names belong to the plan */
    GST_OBJECT_UNLOCK(self);

    /* A flush may lose the event. The next buffer then starts over. */
    g_autoptr(GstCaps) current = gst_pad_get_current_caps(self->source);
    if ((!current || !gst_caps_is_equal(current, next.caps)) &&
        !gst_pad_push_event(self->source, gst_event_new_caps(next.caps)))
        gst_pad_mark_reconfigure(self->source);
    return GST_FLOW_OK;
}

static GstFlowReturn negotiate_again(GstGpuimg *self)
{
    const GstFlowReturn flow = flights_drain(&self->flights);
    if (flow != GST_FLOW_OK)
        return flow;
    g_autoptr(GstCaps) input = gst_pad_get_current_caps(self->sink);
    return input ? negotiate(self, input) : GST_FLOW_NOT_NEGOTIATED;
}

/* Only the frame rate passes through unchanged, so only that is asked of downstream. */
static void answer_input_caps(GstGpuimg *self, GstQuery *query)
{
    g_autofree char *chain = NULL;
    g_object_get(self, "chain", &chain, NULL);
    g_autoptr(GstCaps) ours = chain_input_caps(chain);
    g_autoptr(GstCaps) allowed = gst_pad_peer_query_caps(self->source, NULL);
    g_autoptr(GstCaps) caps = gst_caps_is_any(allowed) ? gst_caps_ref(ours) : gst_caps_new_empty();
    for (guint i = 0; i < gst_caps_get_size(allowed); i++) {
        const GValue *rate =
            gst_structure_get_value(gst_caps_get_structure(allowed, i), "framerate");
        GstCaps *at_rate = gst_caps_copy(ours);
        if (rate)
            gst_caps_set_value(at_rate, "framerate", rate);
        caps = gst_caps_merge(caps, at_rate);
    }
    GstCaps *filter;
    gst_query_parse_caps(query, &filter);
    g_autoptr(GstCaps) answer =
        filter ? gst_caps_intersect_full(filter, caps, GST_CAPS_INTERSECT_FIRST)
               : gst_caps_ref(caps);
    gst_query_set_caps_result(query, answer);
}

/* ---- Frames ---- */

static bool update_values(GstGpuimg *self, GError **error)
{
    GST_OBJECT_LOCK(self);
    struct filter_properties *properties = &self->properties;
    if (properties->values_are_new)
        properties->values_are_new =
            !values_parse(&self->values, properties->values, self->conversion.plan, error);
    const bool are_good = !properties->values_are_new;
    GST_OBJECT_UNLOCK(self);
    return are_good;
}

/* An empty buffer in shared memory, and where it is. */
static GstBuffer *borrow(struct store *store, struct gpuimg_place *place, GError **error)
{
    GstMemory *memory = store_lend(store, error);
    if (!memory)
        return NULL;
    *place = store_find(store, memory);
    GstBuffer *buffer = gst_buffer_new();
    gst_buffer_append_memory(buffer, memory);
    return buffer;
}

/* The frame where a job can read it: the buffer itself if possible, else a copy. */
static GstBuffer *place_input(GstGpuimg *self, GstBuffer *buffer, struct gpuimg_place *place,
                              GError **error)
{
    const struct video *video = &self->conversion.input;
    gsize start;
    if (gst_buffer_n_memory(buffer) == 1 && video_is_array(video, buffer, &start)) {
        *place = store_find(self->inputs, gst_buffer_peek_memory(buffer, 0));
        place->offset += start;
        if (place->buffer && place->offset % gpuimg_type_size(video->format->type) == 0)
            return gst_buffer_ref(buffer);
    }
    g_autoptr(GstBuffer) copy = borrow(self->inputs, place, error);
    if (!copy || !video_read(video, buffer, gpuimg_buffer_data(place->buffer),
                             video_array(video).row_stride, error))
        return NULL;
    GST_OBJECT_LOCK(self);
    self->properties.copied++;
    GST_OBJECT_UNLOCK(self);
    return g_steal_pointer(&copy);
}

/* A tag says what a meta depends on. Sizes, orientation, colours and memory may all change. */
static gboolean copy_meta(GstBuffer *input, GstMeta **meta, void *output)
{
    const GstMetaInfo *info = (*meta)->info;
    for (const char *const *tag = gst_meta_api_type_get_tags(info->api); tag && *tag; tag++)
        if (strcmp(*tag, GST_META_TAG_VIDEO_STR) != 0)
            return TRUE;
    GstMetaTransformCopy whole = {FALSE, 0, -1};
    if (info->transform_func)
        info->transform_func(output, *meta, input, g_quark_from_static_string("gst-copy"), &whole);
    return TRUE;
}

static GstFlowReturn submit(GstGpuimg *self, GstBuffer *buffer)
{
    const struct conversion *conversion = &self->conversion;
    struct gpuimg_job job = {.size = sizeof job, .plan = conversion->plan};
    struct gpuimg_place frame;
    g_autoptr(GError) error = NULL;
    g_autoptr(GstBuffer) input = NULL, output = NULL;
    if (!update_values(self, &error) || !(input = place_input(self, buffer, &job.input, &error)) ||
        !(output = borrow(self->outputs, &frame, &error)))
        return flights_fail(&self->flights, error);

    gst_buffer_copy_into(output, buffer, GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
    gst_buffer_foreach_meta(buffer, copy_meta, output);
    for (unsigned i = 0; i < gpuimg_plan_outputs(job.plan); i++) {
        job.outputs[i] = conversion->targets[i];
        job.outputs[i].buffer = frame.buffer;
    }
    job.values = self->values.each;
    job.value_count = self->values.count;
    job.first_frame = GST_BUFFER_OFFSET_IS_VALID(buffer) ? GST_BUFFER_OFFSET(buffer) : 0;
    if (!succeeded(gpuimg_submit(self->connection->client, &job, GPUIMG_FOREVER), &error))
        return flights_fail(&self->flights, error);
    return flights_add(&self->flights, (struct flight){g_steal_pointer(&input),
                                                       g_steal_pointer(&output), self->outputs});
}

static GstFlowReturn take_buffer(GstPad *pad, GstObject *parent, GstBuffer *buffer)
{
    (void)pad;
    GstGpuimg *self = GST_GPUIMG(parent);
    const GstFlowReturn flow = !self->conversion.plan || gst_pad_needs_reconfigure(self->source)
                                   ? negotiate_again(self)
                                   : flights_await_room(&self->flights);
    const GstFlowReturn result = flow == GST_FLOW_OK ? submit(self, buffer) : flow;
    gst_buffer_unref(buffer);
    return result;
}

/* ---- Events ---- */

static GstFlowReturn forward(GstGpuimg *self, GstEvent *event)
{
    if (gst_pad_event_default(self->sink, GST_OBJECT(self), event))
        return GST_FLOW_OK;
    return GST_PAD_IS_FLUSHING(self->sink) ? GST_FLOW_FLUSHING : GST_FLOW_ERROR;
}

/* No frame is in flight. */
static GstFlowReturn take_serialized_event(GstGpuimg *self, GstEvent *event)
{
    const GstEventType type = GST_EVENT_TYPE(event);
    if (type == GST_EVENT_CAPS) {
        GstCaps *caps;
        gst_event_parse_caps(event, &caps);
        return negotiate(self, caps);
    }
    if (type == GST_EVENT_SEGMENT || type == GST_EVENT_STREAM_START || type == GST_EVENT_EOS) {
        /* Upstream cannot hear any more of what became of the last frames. */
        const GstFlowReturn flow = flights_take_flow(&self->flights);
        if (type == GST_EVENT_EOS &&
            (flow == GST_FLOW_NOT_NEGOTIATED || flow == GST_FLOW_NOT_LINKED))
            GST_ELEMENT_FLOW_ERROR(self, flow);
    }
    return forward(self, gst_event_ref(event));
}

static GstFlowReturn take_event(GstPad *pad, GstObject *parent, GstEvent *event)
{
    (void)pad;
    GstGpuimg *self = GST_GPUIMG(parent);
    const GstEventType type = GST_EVENT_TYPE(event);
    GstFlowReturn flow;
    if (type == GST_EVENT_FLUSH_START) {
        flights_interrupt(&self->flights);
        flow = forward(self, event); /* which frees the task, if downstream holds it */
        gst_pad_pause_task(self->source);
    } else if (type == GST_EVENT_FLUSH_STOP) {
        flights_interrupt(&self->flights);
        gst_pad_pause_task(self->source);
        flow = forward(self, event);
        flights_resume(&self->flights);
    } else if (GST_EVENT_IS_SERIALIZED(event)) {
        flow = flights_drain(&self->flights);
        /* After an error the stream must still end, so that a muxer can finish its file. */
        if (flow == GST_FLOW_OK || (flow == GST_FLOW_ERROR && type == GST_EVENT_EOS))
            flow = take_serialized_event(self, event);
        gst_event_unref(event);
    } else {
        flow = forward(self, event);
    }
    return flow;
}

/* ---- Queries ---- */

static gboolean answer_allocation(GstGpuimg *self, GstQuery *query)
{
    if (!self->conversion.plan)
        return FALSE;
    pool_propose(query, self->inputs, self->conversion.input.info.size);
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
    return TRUE;
}

static gboolean answer_upstream(GstPad *pad, GstObject *parent, GstQuery *query)
{
    GstGpuimg *self = GST_GPUIMG(parent);
    if (GST_QUERY_IS_SERIALIZED(query) && flights_drain(&self->flights) != GST_FLOW_OK)
        return FALSE;
    if (GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION)
        return answer_allocation(self, query);
    if (GST_QUERY_TYPE(query) != GST_QUERY_CAPS)
        return gst_pad_query_default(pad, parent, query);
    answer_input_caps(self, query);
    return TRUE;
}

/* A frame takes `latency`, and may be held for as long as the frames in flight last. */
static void add_latency(GstGpuimg *self, GstQuery *query)
{
    guint64 latency;
    guint in_flight;
    g_object_get(self, "latency", &latency, "in-flight", &in_flight, NULL);
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(self->sink);
    int frames = 0, seconds = 1;
    if (caps)
        gst_structure_get_fraction(gst_caps_get_structure(caps, 0), "framerate", &frames, &seconds);
    const GstClockTime held =
        frames ? gst_util_uint64_scale_int(in_flight * GST_SECOND, seconds, frames) : 0;

    gboolean is_live;
    GstClockTime least, most;
    gst_query_parse_latency(query, &is_live, &least, &most);
    if (GST_CLOCK_TIME_IS_VALID(most))
        most += MAX(latency, held);
    gst_query_set_latency(query, is_live, least + latency, most);
}

static gboolean answer_downstream(GstPad *pad, GstObject *parent, GstQuery *query)
{
    if (!gst_pad_query_default(pad, parent, query))
        return FALSE;
    if (GST_QUERY_TYPE(query) == GST_QUERY_LATENCY)
        add_latency(GST_GPUIMG(parent), query);
    return TRUE;
}

void filter_stream_init(GstGpuimg *self)
{
    gst_pad_set_chain_function(self->sink, take_buffer);
    gst_pad_set_event_full_function(self->sink, take_event);
    gst_pad_set_query_function(self->sink, answer_upstream);
    gst_pad_set_query_function(self->source, answer_downstream);
    /* Caps that the chain cannot take are refused in negotiate(), which says why. */
    GST_PAD_SET_ACCEPT_TEMPLATE(self->sink);
    GST_PAD_SET_ACCEPT_INTERSECT(self->sink);
}
