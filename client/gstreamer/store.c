/* Shared memory of one size, lent out as GstMemory. */
#include "store.h"

/* A store is strained beyond both FEW_LOANS and one of the other two. */
#define FEW_LOANS 16
#define MANY_LOANS 64
#define MANY_BYTES (1 << 30)

struct store {
    struct connection *connection;
    gsize bytes;
    GMutex lock; /* guards the rest */
    GSList *spares;
    gsize loans;
    bool is_closed;
};

struct loan {
    struct store *store;
    gpuimg_buffer *buffer;
};

struct connection *connection_open(const struct gpuimg_options *options, GError **error)
{
    struct connection opened;
    if (!succeeded(gpuimg_connect(options, &opened.client), error))
        return NULL;
    return g_atomic_rc_box_dup(sizeof opened, &opened);
}

static void connection_clear(void *data)
{
    const struct connection *connection = data;
    gpuimg_client_release(connection->client);
}

void connection_unref(struct connection *connection)
{
    g_atomic_rc_box_release_full(connection, connection_clear);
}

struct store *store_create(struct connection *connection, gsize bytes)
{
    struct store *store = g_atomic_rc_box_new0(struct store);
    store->connection = g_atomic_rc_box_acquire(connection);
    store->bytes = bytes;
    g_mutex_init(&store->lock);
    return store;
}

struct store *store_ref(struct store *store)
{
    return g_atomic_rc_box_acquire(store);
}

static void store_clear(void *data)
{
    struct store *store = data;
    connection_unref(store->connection);
    g_mutex_clear(&store->lock);
}

void store_unref(struct store *store)
{
    g_atomic_rc_box_release_full(store, store_clear);
}

static void release_buffer(void *buffer)
{
    gpuimg_buffer_release(buffer);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    g_mutex_lock(&store->lock);
    store->is_closed = true;
    GSList *spares = g_steal_pointer(&store->spares);
    g_mutex_unlock(&store->lock);
    g_slist_free_full(spares, release_buffer);
    store_unref(store);
}

static void take_back(void *data)
{
    struct loan *loan = data;
    struct store *store = loan->store;
    g_mutex_lock(&store->lock);
    store->loans--;
    if (!store->is_closed)
        store->spares = g_slist_prepend(store->spares, g_steal_pointer(&loan->buffer));
    g_mutex_unlock(&store->lock);
    gpuimg_buffer_release(loan->buffer);
    store_unref(store);
    g_free(loan);
}

static GQuark loan_key(void)
{
    return g_quark_from_static_string("gpuimg-loan");
}

GstMemory *store_lend(struct store *store, GError **error)
{
    gpuimg_buffer *buffer = NULL;
    g_mutex_lock(&store->lock);
    if (store->spares) {
        buffer = store->spares->data;
        store->spares = g_slist_delete_link(store->spares, store->spares);
    }
    g_mutex_unlock(&store->lock);
    if (!buffer &&
        !succeeded(gpuimg_buffer_create(store->connection->client, store->bytes, &buffer), error))
        return NULL;

    g_mutex_lock(&store->lock);
    store->loans++;
    g_mutex_unlock(&store->lock);
    struct loan *loan = g_new(struct loan, 1);
    *loan = (struct loan){store_ref(store), buffer};
    GstMemory *memory = gst_memory_new_wrapped(0, gpuimg_buffer_data(buffer), store->bytes, 0,
                                               store->bytes, loan, take_back);
    gst_mini_object_set_qdata(GST_MINI_OBJECT(memory), loan_key(), loan, NULL);
    return memory;
}

bool store_is_strained(struct store *store)
{
    g_mutex_lock(&store->lock);
    const gsize loans = store->loans;
    g_mutex_unlock(&store->lock);
    return loans > FEW_LOANS && (loans > MANY_LOANS || loans * store->bytes > MANY_BYTES);
}

struct gpuimg_place store_find(const struct store *store, GstMemory *memory)
{
    GstMemory *whole = memory->parent ? memory->parent : memory;
    const struct loan *loan = gst_mini_object_get_qdata(GST_MINI_OBJECT(whole), loan_key());
    if (!loan || loan->store->connection != store->connection)
        return (struct gpuimg_place){0};
    return (struct gpuimg_place){loan->buffer, memory->offset};
}
