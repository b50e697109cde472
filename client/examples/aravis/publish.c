/*
 * A GenICam camera fills gpuimg's buffers through Aravis, and the results go to a channel.
 * Each line of the standard input sets a new gain, and Ctrl-C ends the channel.
 *
 *   cc publish.c $(pkg-config --cflags --libs gpuimg aravis-0.8) -o publish
 */
#include <arv.h>
#include <err.h>
#include <gpuimg_channel.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define CHAIN "rotate 90 ! convert u8 scale=$gain"
enum { BUFFERS = 64 }; /* at 25 frames/s, they hold what comes during a restart of over 2 s */
enum { PAGE = 4096, TURN_US = 100000 };

static volatile sig_atomic_t stopping;
static GError *failure; /* of an Aravis call */

static void check(int status)
{
    if (status != GPUIMG_OK || failure)
        errx(EXIT_FAILURE, "%s", failure ? failure->message : gpuimg_last_error());
}
#define CHECK_ARAVIS(call) ((call), check(GPUIMG_OK))

static void stop(int signal_number)
{
    stopping = signal_number;
}

/* Takes a line of the standard input, if one has come. */
static void update_gain(double *gain)
{
    char line[64], *end;
    if (poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, 0) < 1 ||
        !fgets(line, sizeof line, stdin))
        return;
    const double number = strtod(g_strstrip(line), &end);
    if (*line && !*end && isfinite(number))
        *gain = number;
    else
        warnx("a gain is a number, such as 1.5");
}

/* While a job runs, or waits for the daemon, Aravis's own thread fills the other buffers. */
static void publish_frames(ArvStream *stream, gpuimg_client *client, struct gpuimg_job job)
{
    double gain = 1;
    job.values =
        &(struct gpuimg_value){.size = sizeof *job.values, .name = "gain", .numbers = &gain};
    job.value_count = 1;
    setbuf(stdin, NULL); /* or poll() would not see the lines in its buffer */
    signal(SIGINT, stop);
    while (!stopping) {
        ArvBuffer *buffer = arv_stream_timeout_pop_buffer(stream, TURN_US);
        update_gain(&gain);
        if (buffer && arv_buffer_get_status(buffer) == ARV_BUFFER_STATUS_SUCCESS) {
            int padding;
            arv_buffer_get_image_padding(buffer, &padding, NULL);
            if (padding)
                errx(EXIT_FAILURE, "the camera pads its rows; give the layout a row_stride");
            const char *pixels = arv_buffer_get_image_data(buffer, NULL);
            job.input.offset = pixels - (char *)gpuimg_buffer_data(job.input.buffer);
            job.tag = arv_buffer_get_frame_id(buffer);
            check(gpuimg_run(client, &job, NULL, GPUIMG_FOREVER));
        }
        if (buffer)
            arv_stream_push_buffer(stream, buffer);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "give a camera and a channel's name; Fake_1 is a simulated camera");
    if (g_str_has_prefix(argv[1], "Fake")) { /* then look for none on the network or on USB */
        for (unsigned i = 0; i < arv_get_n_interfaces(); i++)
            arv_disable_interface(arv_get_interface_id(i));
        arv_enable_interface("Fake");
    }
    ArvCamera *camera;
    ArvStream *stream;
    const char *format;
    int width, height;
    size_t payload;
    CHECK_ARAVIS(camera = arv_camera_new(argv[1], &failure));
    CHECK_ARAVIS(arv_camera_get_region(camera, NULL, NULL, &width, &height, &failure));
    CHECK_ARAVIS(format = arv_camera_get_pixel_format_as_string(camera, &failure));
    CHECK_ARAVIS(payload = arv_camera_get_payload(camera, &failure));
    CHECK_ARAVIS(stream = arv_camera_create_stream(camera, NULL, NULL, &failure));

    g_autofree char *text = g_strdup_printf("%dx%d:%s", width, height, format);
    const struct gpuimg_channel_options channel = {.size = sizeof channel, .name = argv[2]};
    const size_t stride = (payload + PAGE - 1) / PAGE * PAGE;
    struct gpuimg_layout layout = {.size = sizeof layout};
    struct gpuimg_job job = {.size = sizeof job};
    gpuimg_client *client;
    check(gpuimg_layout_parse(text, &layout));
    check(gpuimg_connect(NULL, &client));
    check(gpuimg_plan_create(client, CHAIN, &layout, NULL, 0, &job.plan));
    check(gpuimg_buffer_create(client, BUFFERS * stride, &job.input.buffer));
    check(gpuimg_channel_create(job.plan, &channel, &job.outputs[0].buffer));
    char *memory = gpuimg_buffer_data(job.input.buffer);
    for (size_t i = 0; i < BUFFERS; i++)
        arv_stream_push_buffer(stream, arv_buffer_new(payload, memory + i * stride));

    CHECK_ARAVIS(arv_camera_start_acquisition(camera, &failure));
    publish_frames(stream, client, job);
    arv_camera_stop_acquisition(camera, NULL);
    g_object_unref(stream); /* first, since it writes to the client's memory */
    g_object_unref(camera);
    gpuimg_disconnect(client);
    return EXIT_SUCCESS;
}
