/* Decodes bitshuffle-LZ4 for libhdf5, and encodes the frames that a file has no such chunk for. */
#include "client/ctl/formats/hdf5_bitshuffle.h"

#include <lz4.h>
#include <string.h>
#include <sys/param.h>

#include "client/ctl/formats/hdf5_load.h"
#include "client/ctl/formats/samples.h"
#include "codec/bitshuffle.h"
#include "codec/bslz4.h"

/* hdf5_lock() guards these. */
static uint64_t least_plain, most_plain;
static const char *failure;

void bitshuffle_expect(uint64_t least, uint64_t most)
{
    least_plain = least;
    most_plain = most;
    failure = NULL;
}

const char *bitshuffle_failure(void)
{
    return failure;
}

static uint64_t announced_bytes(const void *chunk, uint64_t bytes)
{
    return bytes < BSLZ4_HEADER_BYTES ? 0 : number_in_bytes(chunk, sizeof(uint64_t), true);
}

/* Replaces `*buffer` with its plain bytes, and returns their number, or 0 after a failure. */
static size_t run_filter(unsigned flags, size_t count, const unsigned parameters[], size_t bytes,
                         size_t *capacity, void **buffer)
{
    if (!(flags & H5Z_FLAG_REVERSE) || count < BITSHUFFLE_PARAMETERS)
        return 0;
    const uint64_t plain_bytes = announced_bytes(*buffer, bytes);
    if (!plain_bytes || plain_bytes < least_plain || plain_bytes > most_plain) {
        failure = "its header gives another size than the data set does";
        return 0;
    }
    void *plain = h5.allocate_memory(most_plain, plain_bytes < most_plain);
    if (!plain)
        return 0;
    const int cause =
        bslz4_decode(*buffer, bytes, plain, plain_bytes, parameters[BITSHUFFLE_ELEMENT_BYTES]);
    if (cause) {
        failure = bslz4_explain(cause);
        h5.free_memory(plain);
        return 0;
    }
    h5.free_memory(*buffer);
    *buffer = plain;
    *capacity = most_plain;
    return plain_bytes;
}

void bitshuffle_register(void)
{
    /* Without an encoder no data set could be created, though its chunks come ready-made. */
    static const H5Z_class2_t filter = {.version = H5Z_CLASS_T_VERS,
                                        .id = BITSHUFFLE_FILTER,
                                        .encoder_present = true,
                                        .decoder_present = true,
                                        .name = "bitshuffle",
                                        .filter = run_filter};
    h5.Zregister(&filter);
}

bool bitshuffle_is_usual(const void *chunk, uint64_t bytes, uint64_t plain_bytes,
                         unsigned element_bytes)
{
    struct bslz4_blocks blocks;
    return announced_bytes(chunk, bytes) == plain_bytes &&
           bslz4_open(chunk, bytes, plain_bytes, element_bytes, &blocks) == BSLZ4_OK &&
           bslz4_check_limits(&blocks) == BSLZ4_OK;
}

uint64_t bitshuffle_encode(const void *plain, uint64_t plain_bytes, unsigned element_bytes,
                           void *chunk)
{
    const uint64_t blocked = bslz4_blocked_bytes(plain_bytes, element_bytes);
    const uint8_t *from = plain;
    uint8_t *to = chunk;
    const uint32_t header[] = {plain_bytes >> 32, plain_bytes, BSLZ4_BLOCK_BYTES};
    for (size_t i = 0; i < sizeof header / sizeof *header; i++, to += sizeof *header)
        bslz4_write32(to, header[i]);
    for (uint64_t done = 0; done < blocked; done += BSLZ4_BLOCK_BYTES) {
        uint8_t shuffled[BSLZ4_BLOCK_BYTES];
        const int bytes = MIN(blocked - done, BSLZ4_BLOCK_BYTES);
        bit_shuffle(from + done, shuffled, bytes, element_bytes);
        const int length = LZ4_compress_default((char *)shuffled, (char *)to + BSLZ4_LENGTH_BYTES,
                                                bytes, LZ4_compressBound(bytes));
        bslz4_write32(to, length);
        to += BSLZ4_LENGTH_BYTES + length;
    }
    memcpy(to, from + blocked, plain_bytes - blocked);
    return to + (plain_bytes - blocked) - (uint8_t *)chunk;
}
