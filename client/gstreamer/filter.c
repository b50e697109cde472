/* The `gpuimg` element's properties and states. */
#include "filter.h"

#define DEFAULT_CHAIN "copy"
#define DEFAULT_IN_FLIGHT 8
#define DEFAULT_LATENCY (10 * GST_MSECOND)
#define DEFAULT_RECONNECT_MS 10000

G_DEFINE_TYPE(GstGpuimg, gst_gpuimg, GST_TYPE_ELEMENT)

enum property {
    PROPERTY_CHAIN = 1,
    PROPERTY_VALUES,
    PROPERTY_TABLES,
    PROPERTY_SOCKET,
    PROPERTY_PRIORITY,
    PROPERTY_RECONNECT_MS,
    PROPERTY_IN_FLIGHT,
    PROPERTY_LATENCY,
    PROPERTY_COPIED,
    PROPERTY_END,
};

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    struct filter_properties *properties = &GST_GPUIMG(object)->properties;
    GST_OBJECT_LOCK(object);
    switch (id) {
    case PROPERTY_CHAIN:
        set_text(&properties->chain, value);
        break;
    case PROPERTY_VALUES:
        set_text(&properties->values, value);
        properties->values_are_new = true;
        break;
    case PROPERTY_TABLES:
        set_text(&properties->tables, value);
        break;
    case PROPERTY_SOCKET:
        set_text(&properties->socket, value);
        break;
    case PROPERTY_PRIORITY:
        properties->priority = g_value_get_enum(value);
        break;
    case PROPERTY_RECONNECT_MS:
        properties->reconnect_ms = g_value_get_int(value);
        break;
    case PROPERTY_IN_FLIGHT:
        properties->in_flight = g_value_get_uint(value);
        break;
    case PROPERTY_LATENCY:
        properties->latency = g_value_get_uint64(value);
        break;
    default:
        G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
    }
    GST_OBJECT_UNLOCK(object);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    const struct filter_properties *properties = &GST_GPUIMG(object)->properties;
    GST_OBJECT_LOCK(object);
    switch (id) {
    case PROPERTY_CHAIN:
        g_value_set_string(value, properties->chain);
        break;
    case PROPERTY_VALUES:
        g_value_set_string(value, properties->values);
        break;
    case PROPERTY_TABLES:
        g_value_set_string(value, properties->tables);
        break;
    case PROPERTY_SOCKET:
        g_value_set_string(value, properties->socket);
        break;
    case PROPERTY_PRIORITY:
        g_value_set_enum(value, properties->priority);
        break;
    case PROPERTY_RECONNECT_MS:
        g_value_set_int(value, properties->reconnect_ms);
        break;
    case PROPERTY_IN_FLIGHT:
        g_value_set_uint(value, properties->in_flight);
        break;
    case PROPERTY_LATENCY:
        g_value_set_uint64(value, properties->latency);
        break;
    case PROPERTY_COPIED:
        g_value_set_uint64(value, properties->copied);
        break;
    default:
        G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
    }
    GST_OBJECT_UNLOCK(object);
}

static GType register_priorities(void)
{
    static const GEnumValue priorities[] = {
        {GPUIMG_PRIORITY_LOW, "Gives way to other clients", "low"},
        {GPUIMG_PRIORITY_NORMAL, "Shares the device equally", "normal"},
        {GPUIMG_PRIORITY_HIGH, "Goes before other clients", "high"},
        {0},
    };
    return g_enum_register_static("GstGpuimgPriority", priorities);
}

static void install_properties(GObjectClass *klass)
{
    GParamSpec *specs[PROPERTY_END] = {
        [PROPERTY_CHAIN] =
            g_param_spec_string("chain", "Chain", "The operations, as `gpuimgctl ops` lists them",
                                DEFAULT_CHAIN, SET_BEFORE_START),
        [PROPERTY_VALUES] = g_param_spec_string(
            "values", "Values", "The numbers for each $name, as in \"a=12.5 m=1,0,5,0,1,0\"", NULL,
            G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING),
        [PROPERTY_TABLES] = g_param_spec_string(
            "tables", "Tables", "A raw file for each @name, as in \"dark=dark.raw:640x480:u16\"",
            NULL, SET_BEFORE_START),
        [PROPERTY_SOCKET] =
            g_param_spec_string("socket", "Socket", SOCKET_HELP, NULL, SET_BEFORE_START),
        [PROPERTY_PRIORITY] =
            g_param_spec_enum("priority", "Priority", "Among the daemon's clients",
                              register_priorities(), GPUIMG_PRIORITY_NORMAL, SET_BEFORE_START),
        [PROPERTY_RECONNECT_MS] = g_param_spec_int(
            "reconnect-ms", "Reconnection time", "How long a dead daemon may take to return", 1,
            G_MAXINT, DEFAULT_RECONNECT_MS, SET_BEFORE_START),
        [PROPERTY_IN_FLIGHT] =
            g_param_spec_uint("in-flight", "Frames in flight", "The most frames at the daemon", 1,
                              MOST_FLIGHTS, DEFAULT_IN_FLIGHT, SET_BEFORE_START),
        [PROPERTY_LATENCY] = g_param_spec_uint64(
            "latency", "Latency", "The nanoseconds that a live pipeline allows for each frame", 0,
            G_MAXINT64, DEFAULT_LATENCY, SET_BEFORE_START),
        [PROPERTY_COPIED] = g_param_spec_uint64(
            "copied", "Copied frames", "How many input frames had to be copied to shared memory", 0,
            G_MAXUINT64, 0, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS),
    };
    g_object_class_install_properties(klass, PROPERTY_END, specs);
}

static bool start(GstGpuimg *self, GError **error)
{
    g_autofree char *chain = NULL, *tables = NULL, *socket = NULL, *name = NULL;
    struct gpuimg_options options = {.size = sizeof options};
    g_object_get(self, "chain", &chain, "tables", &tables, "socket", &socket, "name", &name,
                 "priority", &options.priority, "reconnect-ms", &options.reconnect_ms, "in-flight",
                 &options.depth, NULL);
    options.socket = socket;
    options.name = name;
    if (!recipe_load(&self->recipe, chain, tables, error))
        return false;
    self->connection = connection_open(&options, error);
    if (!self->connection)
        return false;
    flights_open(&self->flights, self->connection->client, options.depth);
    return true;
}

static void stop(GstGpuimg *self)
{
    flights_drop(&self->flights);
    filter_stream_clear(self);
    g_clear_pointer(&self->connection, connection_unref);
    recipe_clear(&self->recipe);
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange change)
{
    GstGpuimg *self = GST_GPUIMG(element);
    g_autoptr(GError) error = NULL;
    if (change == GST_STATE_CHANGE_READY_TO_PAUSED && !start(self, &error)) {
        post_error(self, error);
        stop(self);
        return GST_STATE_CHANGE_FAILURE;
    }
    if (change == GST_STATE_CHANGE_PAUSED_TO_READY)
        flights_close(&self->flights); /* the base class waits for both threads */
    const GstStateChangeReturn result =
        GST_ELEMENT_CLASS(gst_gpuimg_parent_class)->change_state(element, change);
    if (change == GST_STATE_CHANGE_PAUSED_TO_READY ||
        (change == GST_STATE_CHANGE_READY_TO_PAUSED && result == GST_STATE_CHANGE_FAILURE))
        stop(self);
    return result;
}

static void finalize(GObject *object)
{
    GstGpuimg *self = GST_GPUIMG(object);
    g_free(self->properties.chain);
    g_free(self->properties.values);
    g_free(self->properties.tables);
    g_free(self->properties.socket);
    flights_finalize(&self->flights);
    G_OBJECT_CLASS(gst_gpuimg_parent_class)->finalize(object);
}

static void gst_gpuimg_class_init(GstGpuimgClass *klass)
{
    GObjectClass *object = G_OBJECT_CLASS(klass);
    object->set_property = set_property;
    object->get_property = get_property;
    object->finalize = finalize;
    install_properties(object);

    GstElementClass *element = GST_ELEMENT_CLASS(klass);
    element->change_state = change_state;
    gst_element_class_set_static_metadata(element, "gpuimg chain", "Filter/Effect/Converter/Video",
                                          "Runs a chain of image operations in gpuimgd", AUTHOR);
    g_autoptr(GstCaps) inputs = chain_input_caps(NULL), outputs = formats_caps(NULL, NULL);
    gst_element_class_add_pad_template(
        element, gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, inputs));
    gst_element_class_add_pad_template(
        element, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, outputs));
}

static GstPad *add_pad(GstElement *element, const char *name)
{
    GstPad *pad = gst_pad_new_from_template(gst_element_get_pad_template(element, name), name);
    gst_element_add_pad(element, pad);
    return pad;
}

static void gst_gpuimg_init(GstGpuimg *self)
{
    self->properties = (struct filter_properties){
        .chain = g_strdup(DEFAULT_CHAIN),
        .reconnect_ms = DEFAULT_RECONNECT_MS,
        .in_flight = DEFAULT_IN_FLIGHT,
        .latency = DEFAULT_LATENCY,
    };
    self->sink = add_pad(&self->parent, "sink");
    self->source = add_pad(&self->parent, "src");
    flights_init(&self->flights, self->source);
    filter_stream_init(self);
}
