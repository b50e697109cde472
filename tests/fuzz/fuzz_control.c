/*
 * Fuzzes a whole connection to a real server, which runs on a thread of this process. The input is
 * a list of messages, each a byte for what goes with it, a byte of length, and the message. A memfd
 * that goes with it takes two more bytes of length, and its content.
 */
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/control/server.h"
#include "proto/channel.h"
#include "tests/fuzz/fuzz.h"

#define START_POLL_US 10000

enum attachment {
    NOTHING,
    MEMORY,
    SEALED_MEMORY,
    CHANNEL_MEMORY,
    A_SOCKET,
    TWO_SOCKETS,
    ATTACHMENTS
};

static char folder[] = "/tmp/gpuimg-fuzz-XXXXXX";
static struct sockaddr_un address;

static void *serve(void *unused)
{
    struct config_override settings[] = {
        {"socket", address.sun_path},   {"backend", "cpu"},
        {"log_level", "error"},         {"streams", "1"},
        {"slot_size", "64K"},           {"client_table_memory", "1M"},
        {"client_device_memory", "4M"}, {"hello_timeout_s", "3600"}};
    const struct config_source source = {"/dev/null", sizeof settings / sizeof *settings, settings};
    struct config config;
    struct error error;
    (void)unused;
    require(!config_load(&config, &source, &error) && !server_run(&config, &source, &error));
    /* The server has taken the signal that was meant to end the fuzzer. */
    rmdir(folder);
    _exit(EXIT_FAILURE);
}

static int try_to_connect(void)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    if (connect(fd, (const struct sockaddr *)&address, sizeof address) != 0)
        close_fd(&fd);
    return fd;
}

static void clean_up(void)
{
    unlink(address.sun_path);
    rmdir(folder);
}

static int connect_to_server(void)
{
    if (!address.sun_family) {
        pthread_t thread;
        require(mkdtemp(folder));
        address.sun_family = AF_UNIX;
        snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", folder);
        atexit(clean_up);
        require(!pthread_create(&thread, NULL, serve, NULL));
    }
    int fd;
    while ((fd = try_to_connect()) < 0)
        usleep(START_POLL_US);
    return fd;
}

/* Returns the read-only descriptor. The publisher seems alive for as long as `fd` is in use. */
static int as_channel(int fd)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    require(!fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) && channel_set_alive(fd, true));
    return open(path, O_RDONLY);
}

static struct message_fds attach(enum attachment kind, struct input *input)
{
    static uint8_t content[UINT16_MAX];
    struct message_fds fds = NO_FDS;
    if (kind >= A_SOCKET) {
        require(!socketpair(AF_UNIX, SOCK_STREAM, 0, fds.fd));
        if (kind == A_SOCKET)
            close_fd(&fds.fd[1]);
    } else if (kind != NOTHING) {
        uint16_t size;
        input_take(input, &size, sizeof size);
        input_take(input, content, size);
        fds.fd[0] = memfd_create("fuzz", MFD_ALLOW_SEALING);
        require(write(fds.fd[0], content, size) == size);
        if (kind == SEALED_MEMORY)
            require(!fcntl(fds.fd[0], F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK));
        if (kind == CHANNEL_MEMORY)
            fds.fd[1] = as_channel(fds.fd[0]);
    }
    return fds;
}

/* Waits for a reply, which must make sense. Returns false at a hang-up. */
static bool hear_reply(int fd)
{
    struct reply reply;
    struct message_fds fds;
    while (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1) < 0)
        continue;
    const ssize_t length = message_receive(fd, &reply, sizeof reply, &fds);
    message_fds_close(&fds);
    if (length <= 0)
        return false;
    /* No serial would mean that earlier connections have used something up. */
    require(length == sizeof reply && reply.magic == PROTOCOL_MAGIC && reply.serial);
    require(memchr(reply.error.message, 0, sizeof reply.error.message));
    require(reply.error.code <= 0 && !reply.error.code == !reply.error.message[0]);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    const int fd = connect_to_server();
    bool open = true;
    while (open && input.size) {
        uint8_t message[UINT8_MAX];
        const enum attachment kind = input_byte(&input) % ATTACHMENTS;
        const size_t length = input_byte(&input);
        input_take(&input, message, length);
        struct message_fds fds = attach(kind, &input);
        open = !message_send(fd, message, length, fds) && hear_reply(fd);
        message_fds_close(&fds);
    }
    shutdown(fd, SHUT_WR);
    require(!hear_reply(fd));
    close(fd);
    return 0;
}
