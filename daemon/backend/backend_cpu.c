/* The CPU back end: each queue is a thread, and device memory is ordinary memory. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/backend/backend.h"
#include "kernels/copy/copy.h"

struct command {
    enum { COMMAND_RUN, COMMAND_FILL, COMMAND_RECORD, COMMAND_AWAIT, COMMAND_STOP } type;
    int value;      /* the event, or the byte to fill with */
    uint64_t count; /* the event's generation, or the bytes to fill */
    struct stage stage;
    struct stage_io io;
};

struct queue {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t filled;
    struct command *commands; /* circular, and large enough for every slot's commands */
    size_t head, tail;
};

static struct {
    struct queue queues[MAX_QUEUES];
    int queue_count;
    size_t capacity;
    int eventfd;

    /* An event is reached when it has been passed as often as it has been recorded. */
    uint64_t recorded[MAX_SLOTS * EVENTS_PER_SLOT];
    _Atomic uint64_t passed[MAX_SLOTS * EVENTS_PER_SLOT];
    pthread_mutex_t event_lock;
    pthread_cond_t event_passed;
} cpu = {.event_lock = PTHREAD_MUTEX_INITIALIZER, .event_passed = PTHREAD_COND_INITIALIZER};

static void execute(const struct command *command)
{
    if (command->type == COMMAND_RUN) {
        stage_run_on_cpu(&command->stage, &command->io);
        return;
    }
    if (command->type == COMMAND_FILL) {
        memset(command->io.out.data, command->value, command->count);
        return;
    }
    pthread_mutex_lock(&cpu.event_lock);
    if (command->type == COMMAND_RECORD) {
        atomic_store(&cpu.passed[command->value], command->count);
        pthread_cond_broadcast(&cpu.event_passed);
        if (cpu.eventfd >= 0)
            eventfd_write(cpu.eventfd, 1);
    }
    while (atomic_load(&cpu.passed[command->value]) < command->count)
        pthread_cond_wait(&cpu.event_passed, &cpu.event_lock);
    pthread_mutex_unlock(&cpu.event_lock);
}

static void *serve(void *context)
{
    struct queue *queue = context;
    for (;;) {
        pthread_mutex_lock(&queue->lock);
        while (queue->head == queue->tail)
            pthread_cond_wait(&queue->filled, &queue->lock);
        const struct command command = queue->commands[queue->head++ % cpu.capacity];
        /* Starting again at the front keeps most of the array from ever being touched. */
        if (queue->head == queue->tail)
            queue->head = queue->tail = 0;
        pthread_mutex_unlock(&queue->lock);
        if (command.type == COMMAND_STOP)
            return NULL;
        execute(&command);
    }
}

static void push(int index, struct command command)
{
    struct queue *queue = &cpu.queues[index];
    pthread_mutex_lock(&queue->lock);
    queue->commands[queue->tail++ % cpu.capacity] = command;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->filled);
}

static void cpu_close(void)
{
    for (int i = 0; i < cpu.queue_count; i++) {
        push(i, (struct command){.type = COMMAND_STOP});
        pthread_join(cpu.queues[i].thread, NULL);
        free(cpu.queues[i].commands);
    }
    cpu.queue_count = 0;
}

static int cpu_open(const struct config *config, struct error *error)
{
    cpu.eventfd = -1;
    cpu.capacity = config->slots * COMMANDS_PER_SLOT;
    while (cpu.queue_count < QUEUE_COMPUTE + (int)config->streams) {
        struct queue *queue = &cpu.queues[cpu.queue_count];
        *queue = (struct queue){.commands = calloc(cpu.capacity, sizeof *queue->commands)};
        pthread_mutex_init(&queue->lock, NULL);
        pthread_cond_init(&queue->filled, NULL);
        const int cause =
            queue->commands ? pthread_create(&queue->thread, NULL, serve, queue) : ENOMEM;
        if (cause) {
            free(queue->commands);
            cpu_close();
            return fail(error, GPUIMG_ERR_DEVICE, "cannot start a thread: %s; lower streams",
                        strerror(cause));
        }
        pthread_setname_np(queue->thread, "gpuimgd-cpu");
        cpu.queue_count++;
    }
    return GPUIMG_OK;
}

static const char *cpu_describe(void)
{
    static char text[32];
    snprintf(text, sizeof text, "%ld processors", sysconf(_SC_NPROCESSORS_ONLN));
    return text;
}

static int cpu_alloc(uint64_t bytes, void **memory, struct error *error)
{
    if (posix_memalign(memory, MEMORY_ALIGNMENT, bytes) == 0)
        return GPUIMG_OK;
    return fail(error, GPUIMG_ERR_NO_MEMORY, "too little memory for %s", size_text(bytes).text);
}

static int cpu_store(void *memory, const void *host, uint64_t bytes, struct error *error)
{
    (void)error;
    memcpy(memory, host, bytes);
    return GPUIMG_OK;
}

/* Threads need no page-locking. */
static int cpu_pin(void *host, uint64_t bytes, void **address, struct error *error)
{
    (void)bytes;
    (void)error;
    *address = host;
    return GPUIMG_OK;
}

static void cpu_unpin(void *host)
{
    (void)host;
}

static const char *cpu_run(int queue, const struct stage *stage, const struct stage_io *io)
{
    push(queue, (struct command){.type = COMMAND_RUN, .stage = *stage, .io = *io});
    return NULL;
}

static const char *cpu_copy(int queue, enum direction direction, const struct transfer *transfers,
                            int count)
{
    (void)direction;
    for (const struct transfer *each = transfers; each < transfers + count; each++)
        cpu_run(queue, &repack_stage,
                &(struct stage_io){.in = each->from, .out = each->to, .frames = each->frames});
    return NULL;
}

static const char *cpu_fill(int queue, void *memory, int byte, uint64_t bytes)
{
    push(queue, (struct command){
                    .type = COMMAND_FILL, .value = byte, .count = bytes, .io.out.data = memory});
    return NULL;
}

static void cpu_record(int queue, int event)
{
    push(queue,
         (struct command){.type = COMMAND_RECORD, .value = event, .count = ++cpu.recorded[event]});
}

static void cpu_await(int queue, int event)
{
    push(queue,
         (struct command){.type = COMMAND_AWAIT, .value = event, .count = cpu.recorded[event]});
}

static enum event_state cpu_query(int event)
{
    return atomic_load(&cpu.passed[event]) == cpu.recorded[event] ? EVENT_REACHED : EVENT_PENDING;
}

static const char *cpu_fault(void)
{
    return NULL;
}

static void cpu_notify(int eventfd)
{
    pthread_mutex_lock(&cpu.event_lock);
    cpu.eventfd = eventfd;
    pthread_mutex_unlock(&cpu.event_lock);
}

const struct backend cpu_backend = {
    .name = "cpu",
    .is_host = true,
    .pass_work = 1 << 27, /* an eighth of a second */
    .open = cpu_open,
    .close = cpu_close,
    .describe = cpu_describe,
    .alloc = cpu_alloc,
    .free = free,
    .store = cpu_store,
    .pin = cpu_pin,
    .unpin = cpu_unpin,
    .copy = cpu_copy,
    .fill = cpu_fill,
    .run = cpu_run,
    .record = cpu_record,
    .await = cpu_await,
    .query = cpu_query,
    .fault = cpu_fault,
    .notify = cpu_notify,
};
