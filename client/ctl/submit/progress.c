/* Redraws the progress line from a thread, so that it keeps ticking through one long job. */
#include "client/ctl/submit/progress.h"

#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "client/ctl/ctl.h"
#include "client/ctl/formats/reader.h"

enum { TICK_MS = 250, QUIET_TICKS = 2 };

static bool running, several;
static pthread_t painter;
static sem_t stop;
static const char *_Atomic counted = "frames";
static _Atomic uint64_t done, expected = LENGTH_UNKNOWN;

static void paint(double seconds)
{
    const uint64_t count = done, total = expected;
    const double rate = (double)count / seconds;
    char share[64] = "", left[48] = "";
    if (total != LENGTH_UNKNOWN)
        snprintf(share, sizeof share, " of %" PRIu64 " (%.0f%%)", total,
                 100.0 * (double)count / (double)total);
    if (total != LENGTH_UNKNOWN && count)
        snprintf(left, sizeof left, ", %.0f s left", (double)(total - count) / rate);
    fprintf(stderr, "\r%s: %" PRIu64 "%s in %.0f s, %.*f/s%s\033[K", counted, count, share, seconds,
            rate < 100, rate, left);
}

static void *painter_main(void *unused)
{
    const uint64_t start = gpuimg_now();
    unsigned ticks = 0;
    for (;;) {
        const struct timespec until = ctl_timespec(gpuimg_now() + TICK_MS * CTL_MILLISECOND);
        if (sem_clockwait(&stop, CLOCK_MONOTONIC, &until) == 0)
            break;
        if (++ticks >= QUIET_TICKS)
            paint((double)(gpuimg_now() - start) / CTL_SECOND);
    }
    if (ticks >= QUIET_TICKS)
        fputs("\r\033[K", stderr);
    return unused;
}

void progress_start(uint64_t inputs)
{
    if (inputs > 1)
        progress_count("files", inputs);
    several = inputs > 1;
    running = isatty(STDERR_FILENO) && sem_init(&stop, 0, 0) == 0 &&
              pthread_create(&painter, NULL, painter_main, NULL) == 0;
}

void progress_stop(void)
{
    if (!running)
        return;
    sem_post(&stop);
    pthread_join(painter, NULL);
}

void progress_count(const char *unit, uint64_t total)
{
    if (several)
        return;
    counted = unit;
    expected = total;
}

void progress_add(uint64_t count)
{
    done += several ? 0 : count;
}

void progress_input_done(void)
{
    done += several;
}
