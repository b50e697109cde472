/* The constants that programs, the library and the daemon share. Installed beside gpuimg.h. */
#ifndef GPUIMG_DEFS_H
#define GPUIMG_DEFS_H

#include <stdint.h>

#define GPUIMG_VERSION "0.2.0"
#define GPUIMG_DEFAULT_SOCKET "/run/gpuimg/gpuimg.sock"

/* Hard limits. Anything beyond them is refused at once with GPUIMG_ERR_LIMIT. */
#define GPUIMG_MAX_OUTPUTS 4
#define GPUIMG_MAX_CHANNELS 4
#define GPUIMG_MAX_SIDE 2147483647LL       /* a frame's width or height */
#define GPUIMG_MAX_FRAME_BYTES (1LL << 36) /* 64 GiB */
#define GPUIMG_MAX_FRAMES 2147483647LL     /* in one job, and before it in `state_in` */
#define GPUIMG_MAX_BUFFER_BYTES (1LL << 40)
#define GPUIMG_MAX_OPS 64                  /* in one chain */
#define GPUIMG_MAX_TABLES 16               /* in one chain */
#define GPUIMG_MAX_INPUTS 4                /* how many of those may come with each job */
#define GPUIMG_MAX_VALUES 32               /* different $names in one chain */
#define GPUIMG_MAX_VALUE_BYTES (1LL << 30) /* in one job: 8 for each number of each frame */
#define GPUIMG_MAX_DEPTH 4096              /* a client's unfinished jobs */
#define GPUIMG_MAX_OBJECTS 4096            /* a client's buffers, and likewise its plans */
#define GPUIMG_MAX_CHANNEL_NAME 63         /* bytes */
#define GPUIMG_MAX_CHANNEL_FRAMES 65536    /* that one channel holds */

/* The plain bytes of a frame that `compress` or `decompress` works on. */
#define GPUIMG_MAX_COMPRESSED_FRAME_BYTES (1LL << 30)

/* Name, value and meaning of each error. Values never change. */
#define GPUIMG_ERROR_MAP(X)                                                    \
    X(INVALID, -1, "an argument is not valid")                                 \
    X(CHAIN, -2, "the chain text is not valid")                                \
    X(REFUSED, -3, "the chain cannot run on this input")                       \
    X(LIMIT, -4, "a hard or configured limit was exceeded")                    \
    X(NO_MEMORY, -5, "out of memory")                                          \
    X(SYSTEM, -6, "a system call failed")                                      \
    X(NO_DAEMON, -7, "no daemon answers on the socket")                        \
    X(DISCONNECTED, -8, "the daemon went away and did not come back")          \
    X(PROTOCOL, -9, "the library and the daemon do not understand each other") \
    X(DENIED, -10, "permission denied")                                        \
    X(TIMEOUT, -11, "the time ran out")                                        \
    X(FULL, -12, "the ring is full")                                           \
    X(IDLE, -13, "no job is outstanding")                                      \
    X(BUSY, -14, "the object is in use")                                       \
    X(EXPIRED, -15, "the job's deadline passed before it started")             \
    X(CANCELLED, -16, "the job was cancelled")                                 \
    X(DEVICE, -17, "the device failed")                                        \
    X(FORKED, -18, "the client belongs to the parent process")                 \
    X(VALUE, -19, "one of the job's values cannot be used")                    \
    X(DEPENDENCY, -20, "the job that it waits for failed")                     \
    X(DATA, -21, "a compressed frame is damaged")                              \
    X(NO_CHANNEL, -22, "no channel has that name")                             \
    X(ENDED, -23, "the publisher has ended the channel")                       \
    X(ABANDONED, -24, "the publisher died without ending the channel")         \
    X(OVERWRITTEN, -25, "the frame was overwritten while it was in use")

enum gpuimg_error {
    GPUIMG_OK = 0,
#define GPUIMG_ERROR_ENUM(name, value, text) GPUIMG_ERR_##name = (value),
    GPUIMG_ERROR_MAP(GPUIMG_ERROR_ENUM)
#undef GPUIMG_ERROR_ENUM
};

/*
 * Sample types, in the machine's byte order. f16 is for inputs, which become f32, and for outputs.
 * Packed types are inputs only and become u16.
 */
enum gpuimg_type {
    GPUIMG_U8 = 1,
    GPUIMG_I8 = 2,
    GPUIMG_U16 = 3,
    GPUIMG_I16 = 4,
    GPUIMG_U32 = 5,
    GPUIMG_I32 = 6,
    GPUIMG_F32 = 7,
    GPUIMG_F64 = 8,
    GPUIMG_F16 = 32,
    GPUIMG_MONO10P = 64,
    GPUIMG_MONO12P = 65,
    GPUIMG_MONO12PACKED = 66,
    GPUIMG_MONO14P = 67,
    GPUIMG_MONO10PACKED = 68,
    GPUIMG_MIPI_RAW10 = 69,
    GPUIMG_MIPI_RAW12 = 70,
};

/* What comes before a compressed frame's bytes in a buffer. It lies at a multiple of its size. */
struct gpuimg_chunk_header {
    uint64_t bytes;    /* that follow it */
    uint64_t reserved; /* 0 */
};

enum gpuimg_priority {
    GPUIMG_PRIORITY_LOW = -1,
    GPUIMG_PRIORITY_NORMAL = 0,
    GPUIMG_PRIORITY_HIGH = 1,
};

#endif
