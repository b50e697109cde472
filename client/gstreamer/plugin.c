/* Registers the elements, and turns failures into GStreamer's errors. */
#include "plugin.h"

static bool fail(GError **error, GQuark domain, int code, const char *format, va_list arguments)
    G_GNUC_PRINTF(4, 0);

static bool fail(GError **error, GQuark domain, int code, const char *format, va_list arguments)
{
    g_propagate_error(error, g_error_new_valist(domain, code, format, arguments));
    return false;
}

bool fail_format(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(error, GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_setting(GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(error, GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_SETTINGS, format, arguments);
    va_end(arguments);
    return false;
}

bool succeeded(int status, GError **error)
{
    switch (status) {
    case GPUIMG_OK:
        return true;
    case GPUIMG_ERR_INVALID:
    case GPUIMG_ERR_CHAIN:
    case GPUIMG_ERR_VALUE:
        return fail_setting(error, "%s", gpuimg_last_error());
    case GPUIMG_ERR_REFUSED:
        return fail_format(error, "%s", gpuimg_last_error());
    default:
        g_set_error_literal(error, GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_FAILED,
                            gpuimg_last_error());
        return false;
    }
}

void post_error(void *element, const GError *error)
{
    gst_element_message_full(element, GST_MESSAGE_ERROR, error->domain, error->code,
                             g_strdup(error->message), NULL, __FILE__, GST_FUNCTION, __LINE__);
}

void set_text(char **text, const GValue *value)
{
    g_free(*text);
    *text = g_value_dup_string(value);
}

static gboolean register_elements(GstPlugin *plugin)
{
    return gst_element_register(plugin, "gpuimg", GST_RANK_NONE, gst_gpuimg_get_type()) &&
           gst_element_register(plugin, "gpuimgsrc", GST_RANK_NONE, gst_gpuimg_src_get_type());
}

#define PACKAGE "gpuimg"
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, gpuimg,
                  "Image operations and channels of the gpuimg server", register_elements,
                  GPUIMG_VERSION, "MIT/X11", PACKAGE, "Unknown package origin")
