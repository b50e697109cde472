/* The `gpuimg` element's state. filter.c sets it up, and filter_stream.c passes frames through. */
#ifndef GSTREAMER_FILTER_H
#define GSTREAMER_FILTER_H

#include "conversion.h"
#include "flights.h"

G_DECLARE_FINAL_TYPE(GstGpuimg, gst_gpuimg, GST, GPUIMG, GstElement)

struct filter_properties {
    char *chain, *values, *tables, *socket;
    bool values_are_new;
    int priority, reconnect_ms;
    guint in_flight;
    guint64 latency, copied;
};

struct _GstGpuimg { /* NOLINT(bugprone-reserved-identifier): GObject's name */
    GstElement parent;
    GstPad *sink, *source;
    struct filter_properties properties; /* guarded by the object's lock */

    /* These last from READY to PAUSED and back. */
    struct connection *connection;
    struct recipe recipe;
    struct flights flights;

    /* These follow the caps, and belong to the streaming thread. */
    struct conversion conversion;
    struct values values;
    struct store *inputs, *outputs;
};

/* Gives the pads their functions. */
void filter_stream_init(GstGpuimg *self);

/* Frees what follows the caps. */
void filter_stream_clear(GstGpuimg *self);

#endif
