/*
 * `rate CAPS ELEMENT SECONDS` prints the frames per second that pass through a GStreamer element.
 * It stands for a camera: it takes buffers from the pool that is offered, and does not draw.
 */
#include <gst/gst.h>
#include <stdio.h>

#define WARM_UP_SECONDS 0.5

static void require(gboolean holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "rate: cannot %s\n", what);
    exit(1);
}

static GstBufferPool *start_stream(GstPad *pad, GstCaps *caps)
{
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    gst_pad_push_event(pad, gst_event_new_stream_start("rate"));
    gst_pad_push_event(pad, gst_event_new_caps(caps));
    gst_pad_push_event(pad, gst_event_new_segment(&segment));

    g_autoptr(GstQuery) query = gst_query_new_allocation(caps, TRUE);
    require(gst_pad_peer_query(pad, query) && gst_query_get_n_allocation_pools(query),
            "get a pool");
    GstBufferPool *pool;
    gst_query_parse_nth_allocation_pool(query, 0, &pool, NULL, NULL, NULL);
    require(gst_buffer_pool_set_active(pool, TRUE), "start the pool");
    return pool;
}

/* Counts until the last frame has reached the sink. */
static double push_for(GstPad *pad, GstBufferPool *pool, double seconds, gboolean fill)
{
    g_autoptr(GTimer) timer = g_timer_new();
    guint frames = 0;
    for (; g_timer_elapsed(timer, NULL) < seconds; frames++) {
        GstBuffer *buffer;
        require(gst_buffer_pool_acquire_buffer(pool, &buffer, NULL) == GST_FLOW_OK, "get a buffer");
        if (fill)
            gst_buffer_memset(buffer, 0, 1, gst_buffer_get_size(buffer));
        require(gst_pad_push(pad, buffer) == GST_FLOW_OK, "push a frame");
    }
    g_autoptr(GstQuery) drain = gst_query_new_drain();
    require(gst_pad_peer_query(pad, drain), "drain");
    return frames / g_timer_elapsed(timer, NULL);
}

int main(int argc, char **argv)
{
    gst_init(NULL, NULL);
    require(argc == 4, "run without CAPS ELEMENT SECONDS");
    g_autoptr(GstCaps) caps = gst_caps_from_string(argv[1]);
    g_autofree char *text =
        g_strdup_printf("%s ! fakesink async=false enable-last-sample=false", argv[2]);
    g_autoptr(GstElement) pipeline = gst_parse_launch(text, NULL);
    require(caps && pipeline, "parse the arguments");
    g_autoptr(GstPad) sink = gst_bin_find_unlinked_pad(GST_BIN(pipeline), GST_PAD_SINK);
    g_autoptr(GstPad) pad = gst_pad_new("src", GST_PAD_SRC);
    gst_pad_set_active(pad, TRUE);
    require(gst_pad_link_full(pad, sink, GST_PAD_LINK_CHECK_NOTHING) == GST_PAD_LINK_OK, "link");
    require(gst_element_set_state(pipeline, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE, "play");

    g_autoptr(GstBufferPool) pool = start_stream(pad, caps);
    push_for(pad, pool, WARM_UP_SECONDS, TRUE); /* which gives every buffer real pages */
    printf("%f\n", push_for(pad, pool, g_ascii_strtod(argv[3], NULL), FALSE));
    gst_element_set_state(pipeline, GST_STATE_NULL);
    gst_buffer_pool_set_active(pool, FALSE);
    return 0;
}
