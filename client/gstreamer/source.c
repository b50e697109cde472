/* The `gpuimgsrc` element: a live source of a channel's frames. */
#include <gpuimg_channel.h>
#include <gst/base/gstpushsrc.h>
#include <inttypes.h>

#include "video.h"

/* Nothing ends the library's waits, so they are short, with a look at `is_unlocked` between. */
#define WAIT_SLICE_MS 20
#define ANSWER_MS 500

#define DEFAULT_WAIT_MS 10000

/* Allowed for a frame's job and its copy, since its timestamp is when it was submitted. */
#define LATENCY (20 * GST_MSECOND)

G_DECLARE_FINAL_TYPE(GstGpuimgSrc, gst_gpuimg_src, GST, GPUIMG_SRC, GstPushSrc)

struct _GstGpuimgSrc { /* NOLINT(bugprone-reserved-identifier): GObject's name */
    GstPushSrc parent;
    int is_unlocked; /* atomic */

    /* The properties, guarded by the object's lock. */
    char *channel, *socket;
    gboolean latest;
    int wait_ms;

    /* The streaming thread's. */
    gpuimg_subscriber *subscriber;
    struct gpuimg_layout layout;
    struct video video;
    guint64 next_number;
    GstClockTime last_time;
};

G_DEFINE_TYPE(GstGpuimgSrc, gst_gpuimg_src, GST_TYPE_PUSH_SRC)

#define BASE_CLASS GST_BASE_SRC_CLASS(gst_gpuimg_src_parent_class)

/* ---- Caps ---- */

/* A channel tells only its layout. Gives 0 if that is not the shape of this format. */
static int picture_height(const struct format *format, const struct gpuimg_layout *layout)
{
    if (format->type != layout->type || format->channels != layout->channels ||
        (format_is_planar(format) && layout->height % 3))
        return 0;
    const int height = format_is_planar(format) ? layout->height / 3 * 2 : layout->height;
    return format_fits(format, layout->width, height) ? height : 0;
}

/* The plainest format that downstream takes. */
static GstCaps *choose_caps(GstGpuimgSrc *self, GError **error)
{
    const struct gpuimg_layout *layout = &self->layout;
    g_autoptr(GstCaps) allowed = gst_pad_peer_query_caps(GST_BASE_SRC_PAD(self), NULL);
    g_autoptr(GstStructure) wanted = gst_structure_from_string(
        "wanted, framerate=0/1, pixel-aspect-ratio=1/1, interlace-mode=progressive", NULL);
    const struct format *plainest = NULL;
    for (const struct format *format = formats; format->name; format++) {
        const int height = picture_height(format, layout);
        if (!height)
            continue;
        plainest = plainest ? plainest : format;
        g_autoptr(GstCaps) ours = format_caps(format, layout->width, height);
        g_autoptr(GstCaps) common = gst_caps_intersect(ours, allowed);
        if (gst_caps_is_empty(common))
            continue;
        if (format->model == MODEL_YUV) /* the default of `toyuv` */
            gst_structure_set(wanted, "colorimetry", G_TYPE_STRING, "bt601", NULL);
        return caps_settle(g_steal_pointer(&common), wanted);
    }
    fail_format(error, "the channel has frames of %" PRIu64 "x%" PRIu64 ":%sx%u, which %s",
                layout->width, layout->height, gpuimg_type_name(layout->type), layout->channels,
                plainest ? "the next element does not take" : "no video format holds");
    return NULL;
}

/* The base class also calls this before there is a channel. */
static gboolean negotiate(GstBaseSrc *base)
{
    GstGpuimgSrc *self = GST_GPUIMG_SRC(base);
    if (!self->subscriber)
        return TRUE;
    g_autoptr(GError) error = NULL;
    g_autoptr(GstCaps) caps = choose_caps(self, &error);
    if (caps && video_from_caps(&self->video, caps, &error))
        return gst_base_src_set_caps(base, caps);
    post_error(self, error);
    return FALSE;
}

/* ---- Frames ---- */

static GstFlowReturn flow_of(int status, GError **error)
{
    if (status == GPUIMG_ERR_ENDED)
        return GST_FLOW_EOS;
    return succeeded(status, error) ? GST_FLOW_OK : GST_FLOW_ERROR;
}

static GstFlowReturn await_channel(GstGpuimgSrc *self, GError **error)
{
    g_autofree char *channel = NULL, *socket = NULL;
    gboolean latest;
    int wait_ms;
    g_object_get(self, "channel", &channel, "socket", &socket, "latest", &latest, "wait-ms",
                 &wait_ms, NULL);
    if (!channel) {
        fail_setting(error, "name a channel, as in channel=cam0");
        return GST_FLOW_ERROR;
    }
    const struct gpuimg_subscriber_options options = {
        .size = sizeof options,
        .name = channel,
        .socket = socket,
        .flags = latest ? GPUIMG_SUBSCRIBER_LATEST : 0,
        .wait_ms = WAIT_SLICE_MS,
        .timeout_ms = ANSWER_MS,
    };
    const uint64_t began = gpuimg_now();
    while (!g_atomic_int_get(&self->is_unlocked)) {
        const int status = gpuimg_subscribe(&options, &self->subscriber);
        const bool may_come = status == GPUIMG_ERR_NO_CHANNEL || status == GPUIMG_ERR_NO_DAEMON ||
                              status == GPUIMG_ERR_TIMEOUT || status == GPUIMG_ERR_DISCONNECTED ||
                              status == GPUIMG_ERR_BUSY;
        if (!may_come || (wait_ms >= 0 && gpuimg_now() - began >= (uint64_t)wait_ms * GST_MSECOND))
            return flow_of(status, error);
    }
    return GST_FLOW_FLUSHING;
}

static GstFlowReturn subscribe(GstGpuimgSrc *self, GError **error)
{
    const GstFlowReturn flow = await_channel(self, error);
    if (flow != GST_FLOW_OK)
        return flow;
    struct gpuimg_channel_info info = {.size = sizeof info};
    self->layout.size = sizeof self->layout;
    if (!succeeded(gpuimg_subscriber_describe(self->subscriber, &info, &self->layout), error) ||
        (info.compressed && !fail_format(error, "the channel's frames are compressed"))) {
        g_clear_pointer(&self->subscriber, gpuimg_unsubscribe);
        return GST_FLOW_ERROR;
    }
    self->next_number = self->last_time = 0;
    if (gst_base_src_negotiate(GST_BASE_SRC(self)))
        return GST_FLOW_OK;
    return GST_PAD_IS_FLUSHING(GST_BASE_SRC_PAD(self)) ? GST_FLOW_FLUSHING
                                                       : GST_FLOW_NOT_NEGOTIATED;
}

/* Copies frames until one was not overwritten meanwhile. */
static GstFlowReturn read_frame(GstGpuimgSrc *self, GstBuffer *buffer, struct gpuimg_frame *frame,
                                GError **error)
{
    const struct gpuimg_layout *layout = &self->layout;
    const uint64_t row_bytes = layout->width * layout->channels * gpuimg_type_size(layout->type);
    while (!g_atomic_int_get(&self->is_unlocked)) {
        int status = gpuimg_subscriber_peek(self->subscriber, frame, WAIT_SLICE_MS);
        if (status == GPUIMG_OK) {
            if (!video_write(&self->video, buffer, frame->data, row_bytes, error))
                return GST_FLOW_ERROR;
            status = gpuimg_subscriber_check(self->subscriber);
        }
        if (status != GPUIMG_ERR_TIMEOUT && status != GPUIMG_ERR_OVERWRITTEN)
            return flow_of(status, error);
    }
    return GST_FLOW_FLUSHING;
}

/* The pipeline may have another clock than gpuimg, so the time comes from the frame's age. */
static void stamp(GstGpuimgSrc *self, GstBuffer *buffer, const struct gpuimg_frame *frame)
{
    const GstClockTime now = gst_element_get_current_running_time(GST_ELEMENT(self));
    const GstClockTime age = gpuimg_now() - frame->submitted;
    if (GST_CLOCK_TIME_IS_VALID(now) && now > age)
        self->last_time = MAX(self->last_time, now - age);
    GST_BUFFER_PTS(buffer) = self->last_time;
    if (frame->number != self->next_number)
        GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_DISCONT);
    GST_BUFFER_OFFSET(buffer) = frame->number;
    GST_BUFFER_OFFSET_END(buffer) = self->next_number = frame->number + 1;
}

static GstFlowReturn create(GstPushSrc *push, GstBuffer **made)
{
    GstGpuimgSrc *self = GST_GPUIMG_SRC(push);
    g_autoptr(GError) error = NULL;
    g_autoptr(GstBuffer) buffer = NULL;
    struct gpuimg_frame frame = {.size = sizeof frame};
    GstFlowReturn flow = self->subscriber ? GST_FLOW_OK : subscribe(self, &error);
    if (flow == GST_FLOW_OK)
        flow = BASE_CLASS->alloc(GST_BASE_SRC(self), 0, self->video.info.size, &buffer);
    if (flow == GST_FLOW_OK)
        flow = read_frame(self, buffer, &frame, &error);
    if (flow == GST_FLOW_OK) {
        stamp(self, buffer, &frame);
        *made = g_steal_pointer(&buffer);
    }
    if (error)
        post_error(self, error);
    return flow;
}

static gboolean unlock(GstBaseSrc *base)
{
    g_atomic_int_set(&GST_GPUIMG_SRC(base)->is_unlocked, TRUE);
    return TRUE;
}

static gboolean unlock_stop(GstBaseSrc *base)
{
    g_atomic_int_set(&GST_GPUIMG_SRC(base)->is_unlocked, FALSE);
    return TRUE;
}

static gboolean stop(GstBaseSrc *base)
{
    g_clear_pointer(&GST_GPUIMG_SRC(base)->subscriber, gpuimg_unsubscribe);
    return TRUE;
}

static gboolean answer(GstBaseSrc *base, GstQuery *query)
{
    if (GST_QUERY_TYPE(query) != GST_QUERY_LATENCY)
        return BASE_CLASS->query(base, query);
    gst_query_set_latency(query, TRUE, LATENCY, GST_CLOCK_TIME_NONE);
    return TRUE;
}

/* ---- The class ---- */

enum property {
    PROPERTY_CHANNEL = 1,
    PROPERTY_SOCKET,
    PROPERTY_LATEST,
    PROPERTY_WAIT_MS,
    PROPERTY_END
};

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    GstGpuimgSrc *self = GST_GPUIMG_SRC(object);
    GST_OBJECT_LOCK(self);
    switch (id) {
    case PROPERTY_CHANNEL:
        set_text(&self->channel, value);
        break;
    case PROPERTY_SOCKET:
        set_text(&self->socket, value);
        break;
    case PROPERTY_LATEST:
        self->latest = g_value_get_boolean(value);
        break;
    case PROPERTY_WAIT_MS:
        self->wait_ms = g_value_get_int(value);
        break;
    default:
        G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
    }
    GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    GstGpuimgSrc *self = GST_GPUIMG_SRC(object);
    GST_OBJECT_LOCK(self);
    switch (id) {
    case PROPERTY_CHANNEL:
        g_value_set_string(value, self->channel);
        break;
    case PROPERTY_SOCKET:
        g_value_set_string(value, self->socket);
        break;
    case PROPERTY_LATEST:
        g_value_set_boolean(value, self->latest);
        break;
    case PROPERTY_WAIT_MS:
        g_value_set_int(value, self->wait_ms);
        break;
    default:
        G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
    }
    GST_OBJECT_UNLOCK(self);
}

static void install_properties(GObjectClass *klass)
{
    GParamSpec *specs[PROPERTY_END] = {
        [PROPERTY_CHANNEL] =
            g_param_spec_string("channel", "Channel", "Its name", NULL, SET_BEFORE_START),
        [PROPERTY_SOCKET] =
            g_param_spec_string("socket", "Socket", SOCKET_HELP, NULL, SET_BEFORE_START),
        [PROPERTY_LATEST] = g_param_spec_boolean(
            "latest", "Latest", "Skip to the newest frame each time, as a viewer should", FALSE,
            SET_BEFORE_START),
        [PROPERTY_WAIT_MS] = g_param_spec_int(
            "wait-ms", "Waiting time", "How long the channel may take to appear; -1: for ever", -1,
            G_MAXINT, DEFAULT_WAIT_MS, SET_BEFORE_START),
    };
    g_object_class_install_properties(klass, PROPERTY_END, specs);
}

static void finalize(GObject *object)
{
    g_free(GST_GPUIMG_SRC(object)->channel);
    g_free(GST_GPUIMG_SRC(object)->socket);
    G_OBJECT_CLASS(gst_gpuimg_src_parent_class)->finalize(object);
}

static void gst_gpuimg_src_class_init(GstGpuimgSrcClass *klass)
{
    GObjectClass *object = G_OBJECT_CLASS(klass);
    object->set_property = set_property;
    object->get_property = get_property;
    object->finalize = finalize;
    install_properties(object);

    GstElementClass *element = GST_ELEMENT_CLASS(klass);
    gst_element_class_set_static_metadata(element, "gpuimg channel", "Source/Video",
                                          "Reads the frames that a gpuimg client publishes",
                                          AUTHOR);
    g_autoptr(GstCaps) caps = formats_caps(NULL, NULL);
    gst_element_class_add_pad_template(
        element, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, caps));

    GstBaseSrcClass *base = GST_BASE_SRC_CLASS(klass);
    base->negotiate = negotiate;
    base->unlock = unlock;
    base->unlock_stop = unlock_stop;
    base->stop = stop;
    base->query = answer;
    GST_PUSH_SRC_CLASS(klass)->create = create;
}

static void gst_gpuimg_src_init(GstGpuimgSrc *self)
{
    self->wait_ms = DEFAULT_WAIT_MS;
    gst_base_src_set_live(GST_BASE_SRC(self), TRUE);
    gst_base_src_set_format(GST_BASE_SRC(self), GST_FORMAT_TIME);
}
