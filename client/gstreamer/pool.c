/* The buffer pool that `gpuimg` offers upstream, so that frames start out in shared memory. */
#include "pool.h"

#include "video.h"

G_DECLARE_FINAL_TYPE(GstGpuimgPool, gst_gpuimg_pool, GST, GPUIMG_POOL, GstBufferPool)

struct _GstGpuimgPool { /* NOLINT(bugprone-reserved-identifier): GObject's name */
    GstBufferPool parent;
    struct store *store;
    gsize store_bytes;
    gsize bytes; /* of a buffer, as configured */
    bool has_meta;
    GstVideoInfo planes;
};

G_DEFINE_TYPE(GstGpuimgPool, gst_gpuimg_pool, GST_TYPE_BUFFER_POOL)

static const char **get_options(GstBufferPool *pool)
{
    (void)pool;
    static const char *options[] = {GST_BUFFER_POOL_OPTION_VIDEO_META, NULL};
    return options;
}

static gboolean set_config(GstBufferPool *pool, GstStructure *config)
{
    GstGpuimgPool *self = GST_GPUIMG_POOL(pool);
    GstCaps *caps;
    guint bytes, least, most;
    struct video video;
    if (!gst_buffer_pool_config_get_params(config, &caps, &bytes, &least, &most) || !caps ||
        !video_from_caps(&video, caps, NULL))
        return FALSE;
    self->bytes = MAX(bytes, video.info.size);
    gst_buffer_pool_config_set_params(config, caps, self->bytes, least, most);

    /* A source that follows video meta can write the planes just where a job reads them. */
    self->has_meta = video.format->model != MODEL_MOSAIC &&
                     gst_buffer_pool_config_has_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META);
    self->planes = video_planes_in_array(&video, video_array(&video).row_stride);
    return GST_BUFFER_POOL_CLASS(gst_gpuimg_pool_parent_class)->set_config(pool, config);
}

/* Without shared memory the source still gets a buffer, which the element will copy. */
static GstFlowReturn alloc_buffer(GstBufferPool *pool, GstBuffer **buffer,
                                  GstBufferPoolAcquireParams *params)
{
    (void)params;
    GstGpuimgPool *self = GST_GPUIMG_POOL(pool);
    GstMemory *memory = NULL;
    if (self->bytes <= self->store_bytes && !store_is_strained(self->store))
        memory = store_lend(self->store, NULL);
    if (!memory)
        memory = gst_allocator_alloc(NULL, self->bytes, NULL);
    *buffer = gst_buffer_new();
    gst_buffer_append_memory(*buffer, memory);
    gst_buffer_set_size(*buffer, self->bytes);

    GstVideoInfo *planes = &self->planes;
    if (self->has_meta)
        gst_buffer_add_video_meta_full(
            *buffer, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_INFO_FORMAT(planes), planes->width,
            planes->height, GST_VIDEO_INFO_N_PLANES(planes), planes->offset, planes->stride);
    return GST_FLOW_OK;
}

/* The tag makes the base class free a buffer, so ordinary memory does not stay in the pool. */
static void release_buffer(GstBufferPool *pool, GstBuffer *buffer)
{
    if (gst_buffer_n_memory(buffer) &&
        !store_find(GST_GPUIMG_POOL(pool)->store, gst_buffer_peek_memory(buffer, 0)).buffer)
        GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_TAG_MEMORY);
    GST_BUFFER_POOL_CLASS(gst_gpuimg_pool_parent_class)->release_buffer(pool, buffer);
}

static void finalize(GObject *object)
{
    store_unref(GST_GPUIMG_POOL(object)->store);
    G_OBJECT_CLASS(gst_gpuimg_pool_parent_class)->finalize(object);
}

static void gst_gpuimg_pool_class_init(GstGpuimgPoolClass *klass)
{
    G_OBJECT_CLASS(klass)->finalize = finalize;
    GstBufferPoolClass *pool = GST_BUFFER_POOL_CLASS(klass);
    pool->get_options = get_options;
    pool->set_config = set_config;
    pool->alloc_buffer = alloc_buffer;
    pool->release_buffer = release_buffer;
}

static void gst_gpuimg_pool_init(GstGpuimgPool *self)
{
    (void)self;
}

void pool_propose(GstQuery *query, struct store *store, gsize bytes)
{
    GstGpuimgPool *self = gst_object_ref_sink(g_object_new(gst_gpuimg_pool_get_type(), NULL));
    self->store = store_ref(store);
    self->store_bytes = bytes;

    GstCaps *caps;
    gst_query_parse_allocation(query, &caps, NULL);
    GstStructure *config = gst_buffer_pool_get_config(&self->parent);
    gst_buffer_pool_config_set_params(config, caps, bytes, 0, 0);
    if (gst_buffer_pool_set_config(&self->parent, config))
        gst_query_add_allocation_pool(query, &self->parent, self->bytes, 0, 0);
    gst_object_unref(self);
}
