/*
 * Damaged files, read from memory, give frames or a message and stay within their buffers. HDF5's
 * chunks come back as they were written.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "client/ctl/formats/hdf5_bitshuffle.h"
#include "client/ctl/formats/writer.h"
#include "proto/chunk.h"

enum { FILE_CAPACITY = 4096, MUTATIONS = 1500, MOST_FRAME_BYTES = 1 << 20 };

struct sample {
    const char *name;
    char bytes[FILE_CAPACITY];
    size_t length;
};

static const uint16_t pixels[] = {1, 2, 300, 4, 5, 60000, 7, 8, 9, 10, 11, 12};

static uint32_t next_random(void)
{
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return state >> 8;
}

/* Returns how many bytes of frames the sample gave, or -1. */
static int64_t read_sample(struct sample *sample, const struct read_options *options)
{
    FILE *file = fmemopen(sample->bytes, sample->length, "rb");
    assert_non_null(file);
    struct problem problem = {0};
    struct reader reader = {0};
    const struct decoder *decoder = decoder_for(file, sample->name, options, &problem);
    int64_t got = !decoder || reader_open(&reader, decoder, file, options, &problem) ? -1 : 1;
    while (got > 0 && reader.frame_bytes <= MOST_FRAME_BYTES) {
        void *frame = malloc(reader.frame_bytes);
        got = reader_read(&reader, frame, 1, &problem);
        free(frame);
    }
    reader_close(&reader);
    fclose(file);
    assert_int_equal(got < 0, problem.text[0] != '\0');
    return got < 0 ? -1 : (int64_t)(reader.done * reader.frame_bytes);
}

static void damage_and_read(const struct sample *whole, const struct read_options *options)
{
    static const char telling[] = "0199 \n\r\t,;.\"'#()-e\xff";
    struct sample sample = *whole;
    assert_true(read_sample(&sample, options) > 0);
    for (sample.length = 1; sample.length < whole->length; sample.length++)
        read_sample(&sample, options);
    unsigned refused = 0;
    for (unsigned round = 0; round < MUTATIONS; round++) {
        sample = *whole;
        for (unsigned changes = 1 + round % 3; changes > 0; changes--) {
            const uint32_t pick = next_random();
            sample.bytes[next_random() % sample.length] =
                round % 2 ? telling[pick % sizeof telling] : (char)pick;
        }
        refused += read_sample(&sample, options) < 0;
    }
    assert_true(refused > 0);
}

static void written_files(void **state)
{
    (void)state;
    static const char *const names[] = {"a.npy", "a.pgm", "a.pam", "a.png", "a.tif"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        struct sample sample = {.name = names[i]};
        struct problem problem;
        struct writer writer = {.encoder = encoder_named(extension_of(sample.name)),
                                .file = tmpfile(),
                                .layout = {sizeof writer.layout, GPUIMG_U16, 1, 3, 2, 0, 0}};
        writer.frames = writer.encoder->single ? 1 : 2;
        assert_int_equal(writer_begin(&writer, &problem), 0);
        assert_int_equal(writer_write(&writer, pixels, writer.frames, &problem), 0);
        assert_int_equal(writer_finish(&writer, &problem), 0);
        writer_close(&writer);
        rewind(writer.file);
        sample.length = fread(sample.bytes, 1, sizeof sample.bytes, writer.file);
        fclose(writer.file);

        const struct read_options options = {0};
        assert_int_equal(read_sample(&sample, &options), writer.frames * writer.frame_bytes);
        damage_and_read(&sample, &options);
    }
}

#define SAMPLE(name, text) (&(struct sample){(name), text, sizeof(text) - 1})

static void typed_files(void **state)
{
    (void)state;
    const struct read_options plain = {0}, points = {.points = true},
                              named = {.points = true, .columns = "y,2"};
    damage_and_read(SAMPLE("a", "P1 # c\n3 2\n010 1 1 0"), &plain);
    damage_and_read(SAMPLE("a", "P3 2 1 999 1 2 3 4 5 6"), &plain);
    damage_and_read(SAMPLE("a", "P4 9 1\nabP4 9 1\ncd"), &plain);
    damage_and_read(SAMPLE("a", "\x93NUMPY\1\0\x37\0{'descr':'>u2','fortran_order':True,"
                                "'shape':(2,1,1,3)}\naabbccddeeff"),
                    &plain);
    damage_and_read(SAMPLE("a.csv", "Title\r\nn;x;y\r\n\"a\"\"\n\";1,5;-2e3\r\n;;\r\nb;3;4"),
                    &points);
    damage_and_read(SAMPLE("a.csv", "\xef\xbb\xbf# n,x,y\na,1.5,2\nb,,\n"), &named);
    damage_and_read(SAMPLE("a.csv", "\xff\xfe"
                                    "1\0 \0"
                                    "2\0\n\0"),
                    &plain);
}

enum { STACK_FRAMES = 3, STACK_WIDTH = 4 };

static void write_hdf5(FILE *file, const void *data, uint64_t stride, bool replace, int expected)
{
    struct problem problem = {0};
    struct writer writer = {.encoder = &hdf5_encoder,
                            .file = file,
                            .layout = {.size = sizeof writer.layout,
                                       .type = GPUIMG_U16,
                                       .channels = 1,
                                       .width = STACK_WIDTH,
                                       .height = 1},
                            .frames = LENGTH_UNKNOWN,
                            .chunk_stride = stride,
                            .options = {.replace_data_set = replace}};
    const bool failed = writer_begin(&writer, &problem) ||
                        writer_write(&writer, data, STACK_FRAMES, &problem) ||
                        writer_finish(&writer, &problem);
    writer_close(&writer);
    assert_int_equal(-failed, expected);
    rewind(file);
}

static void hdf5_chunks_move_as_they_are(void **state)
{
    (void)state;
    const uint64_t frame_bytes = STACK_WIDTH * sizeof *pixels, stride = chunk_stride(frame_bytes);
    char *written = calloc(STACK_FRAMES, stride), *read = calloc(STACK_FRAMES, stride);
    for (size_t i = 0; i < STACK_FRAMES; i++) {
        struct gpuimg_chunk_header *header = (void *)(written + i * stride);
        header->bytes =
            bitshuffle_encode(pixels + i * STACK_WIDTH, frame_bytes, sizeof *pixels, header + 1);
    }
    FILE *file = tmpfile();
    write_hdf5(file, pixels, 0, false, 0);
    write_hdf5(file, written, stride, false, -1);
    write_hdf5(file, written, stride, true, 0);

    struct problem problem = {0};
    struct reader reader;
    assert_int_equal(reader_open(&reader, &hdf5_decoder, file, &(struct read_options){0}, &problem),
                     0);
    assert_true(reader.has_chunks);
    const uint64_t order[STACK_FRAMES] = {0, 2, 1};
    reader_seek(&reader, 1, order);
    reader.chunk_stride = stride;
    assert_int_equal(reader_read(&reader, read, STACK_FRAMES, &problem), 2);
    assert_memory_equal(read, written + 2 * stride, stride);
    assert_memory_equal(read + stride, written + stride, stride);
    assert_int_equal(reader_read(&reader, read, 1, &problem), 0);
    reader_close(&reader);
    fclose(file);
    free(read);
    free(written);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(written_files),
        cmocka_unit_test(typed_files),
        cmocka_unit_test(hdf5_chunks_move_as_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
