/* The frames that `gpuimg` has submitted, and the task that pushes their results. */
#include "flights.h"

/* Nothing ends a wait for a job, so the task looks this often for an interruption. */
#define WAIT_SLICE_MS 20

void flights_init(struct flights *flights, GstPad *pad)
{
    flights->pad = pad;
    flights->is_flushing = true;
    g_mutex_init(&flights->lock);
    g_cond_init(&flights->changed);
}

void flights_finalize(struct flights *flights)
{
    g_mutex_clear(&flights->lock);
    g_cond_clear(&flights->changed);
}

/* These two need the lock. */
static GstFlowReturn own_flow(const struct flights *flights)
{
    return flights->is_flushing  ? GST_FLOW_FLUSHING
           : flights->has_failed ? GST_FLOW_ERROR
                                 : GST_FLOW_OK;
}

static struct flight take_oldest(struct flights *flights)
{
    const struct flight oldest = flights->ring[flights->first];
    flights->first = (flights->first + 1) % MOST_FLIGHTS;
    flights->count--;
    return oldest;
}

static void flight_clear(struct flight *flight)
{
    gst_clear_buffer(&flight->input);
    gst_clear_buffer(&flight->output);
    store_unref(flight->store);
}

GstFlowReturn flights_fail(struct flights *flights, const GError *error)
{
    g_mutex_lock(&flights->lock);
    const GstFlowReturn before = own_flow(flights);
    g_mutex_unlock(&flights->lock);
    if (before != GST_FLOW_OK)
        return before;

    /* In this order, the cause is on the bus before upstream's report that the stream stopped. */
    post_error(GST_PAD_PARENT(flights->pad), error);
    g_mutex_lock(&flights->lock);
    flights->has_failed = true;
    g_cond_broadcast(&flights->changed);
    g_mutex_unlock(&flights->lock);
    return GST_FLOW_ERROR;
}

/* ---- The task ---- */

static GstFlowReturn push(struct flights *flights, struct flight *flight)
{
    gst_clear_buffer(&flight->input);
    GstBuffer *output = store_is_strained(flight->store) ? gst_buffer_copy_deep(flight->output)
                                                         : g_steal_pointer(&flight->output);
    const GstFlowReturn flow = gst_pad_push(flights->pad, output);
    /* Downstream may have changed its mind since this frame began. Later ones get the new caps. */
    return flow == GST_FLOW_NOT_NEGOTIATED && gst_pad_needs_reconfigure(flights->pad) ? GST_FLOW_OK
                                                                                      : flow;
}

/* Jobs complete in the order of the ring. */
static void finish_oldest(struct flights *flights, int status)
{
    g_mutex_lock(&flights->lock);
    struct flight flight = take_oldest(flights);
    const bool is_wanted = !flights->unwanted && own_flow(flights) == GST_FLOW_OK;
    flights->unwanted -= flights->unwanted > 0;
    flights->is_pushing = true;
    g_cond_broadcast(&flights->changed);
    g_mutex_unlock(&flights->lock);

    g_autoptr(GError) error = NULL;
    GstFlowReturn flow = GST_FLOW_OK;
    if (is_wanted)
        flow = succeeded(status, &error) ? push(flights, &flight) : flights_fail(flights, error);
    flight_clear(&flight);

    g_mutex_lock(&flights->lock);
    flights->flow = flow;
    flights->is_pushing = false;
    if (!flights->count)
        g_cond_broadcast(&flights->changed);
    g_mutex_unlock(&flights->lock);
}

static void take_a_turn(void *data)
{
    struct flights *flights = data;
    g_mutex_lock(&flights->lock);
    while (!flights->count && !flights->is_flushing)
        g_cond_wait(&flights->changed, &flights->lock);
    const bool is_flushing = flights->is_flushing;
    g_mutex_unlock(&flights->lock);
    if (is_flushing) {
        gst_pad_pause_task(flights->pad);
        return;
    }
    struct gpuimg_completion completion = {.size = sizeof completion};
    const int status = gpuimg_wait(flights->client, &completion, WAIT_SLICE_MS);
    if (status != GPUIMG_ERR_TIMEOUT)
        finish_oldest(flights, status ? status : completion.status);
}

/* ---- Its control ---- */

void flights_open(struct flights *flights, gpuimg_client *client, guint depth)
{
    flights->client = client;
    flights->depth = depth;
    flights->is_open = true;
    flights_resume(flights);
}

void flights_close(struct flights *flights)
{
    g_mutex_lock(&flights->lock);
    const bool was_open = flights->is_open;
    flights->is_open = false;
    g_mutex_unlock(&flights->lock);
    flights_interrupt(flights);
    if (was_open)
        gpuimg_hang_up(flights->client, 0);
}

void flights_drop(struct flights *flights)
{
    flights_close(flights);
    gst_pad_stop_task(flights->pad);
    while (flights->count) {
        struct flight flight = take_oldest(flights);
        flight_clear(&flight);
    }
}

void flights_interrupt(struct flights *flights)
{
    g_mutex_lock(&flights->lock);
    flights->is_flushing = true;
    g_cond_broadcast(&flights->changed);
    g_mutex_unlock(&flights->lock);
}

void flights_resume(struct flights *flights)
{
    g_mutex_lock(&flights->lock);
    flights->unwanted = flights->count;
    flights->is_flushing = !flights->is_open;
    flights->has_failed = false;
    flights->flow = GST_FLOW_OK;
    g_mutex_unlock(&flights->lock);
    gst_pad_start_task(flights->pad, take_a_turn, flights, NULL);
}

static GstFlowReturn await(struct flights *flights, bool until_empty)
{
    g_mutex_lock(&flights->lock);
    while (own_flow(flights) == GST_FLOW_OK &&
           (until_empty ? flights->count || flights->is_pushing : flights->count == flights->depth))
        g_cond_wait(&flights->changed, &flights->lock);
    const GstFlowReturn flow = own_flow(flights);
    g_mutex_unlock(&flights->lock);
    return flow;
}

GstFlowReturn flights_await_room(struct flights *flights)
{
    return await(flights, false);
}

GstFlowReturn flights_drain(struct flights *flights)
{
    return await(flights, true);
}

GstFlowReturn flights_add(struct flights *flights, struct flight flight)
{
    store_ref(flight.store);
    g_mutex_lock(&flights->lock);
    flights->ring[(flights->first + flights->count++) % MOST_FLIGHTS] = flight;
    const GstFlowReturn flow = flights->flow;
    g_cond_broadcast(&flights->changed);
    g_mutex_unlock(&flights->lock);
    return flow;
}

GstFlowReturn flights_take_flow(struct flights *flights)
{
    g_mutex_lock(&flights->lock);
    const GstFlowReturn flow = flights->flow;
    flights->flow = GST_FLOW_OK;
    g_mutex_unlock(&flights->lock);
    return flow;
}
