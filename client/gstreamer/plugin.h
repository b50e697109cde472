/* What the plugin's files share: its two elements, and how they report failures. */
#ifndef GSTREAMER_PLUGIN_H
#define GSTREAMER_PLUGIN_H

#include <gpuimg.h>
#include <gst/gst.h>
#include <stdbool.h>

#define AUTHOR "The gpuimg authors"
#define SOCKET_HELP "The daemon's socket; by default $GPUIMG_SOCKET, else " GPUIMG_DEFAULT_SOCKET

/* The flags of a property that is read when the element starts. */
#define SET_BEFORE_START (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY)

GType gst_gpuimg_get_type(void);
GType gst_gpuimg_src_get_type(void);

/* Replaces the string that holds a property. */
void set_text(char **text, const GValue *value);

/* Each sets `error` and returns false: for unsuitable video, and for a wrong property. */
bool fail_format(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool fail_setting(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Whether a libgpuimg call succeeded. If not, `error` has the library's message. */
bool succeeded(int status, GError **error);

/* Posts an element error. */
void post_error(void *element, const GError *error);

#endif
