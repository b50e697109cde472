/* Sample types, and how an array of frames lies in memory. */
#ifndef PROTO_LAYOUT_H
#define PROTO_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

#include "proto/error.h"

/* The plain types in the order of their values, as the choices of an argument. */
#define TYPE_CHOICES "u8|i8|u16|i16|u32|i32|f32|f64"

/* Those and then f16, for an operation that can write it. */
#define OUTPUT_TYPE_CHOICES TYPE_CHOICES "|f16"
#define CHOICE_F16 (GPUIMG_F64 - GPUIMG_U8 + 1)

static inline int32_t type_of_choice(int64_t choice)
{
    return choice == CHOICE_F16 ? GPUIMG_F16 : GPUIMG_U8 + (int32_t)choice;
}

struct layout {
    uint32_t type, channels;
    uint64_t width, height;
    uint64_t row_stride; /* 0 after layout_resolve: packed rows that do not start on a byte */
    uint64_t frame_stride;
};

/* NULL, 0 and 0 for an unknown type. A packed type has bits but no size. */
const char *type_name(uint32_t type);
unsigned type_bits(uint32_t type);
unsigned type_size(uint32_t type);

/* Whether stages work on the type. Frames of any other are converted at the plan's edge. */
static inline bool type_is_plain(uint32_t type)
{
    return type >= GPUIMG_U8 && type <= GPUIMG_F64;
}

/* The features that a daemon needs for frames of a type. */
uint64_t type_features(uint32_t type);

/* Checks a layout against the hard limits, and replaces each 0 that stands for a default. */
int layout_resolve(struct layout *layout, struct error *error);

/* The rest take a resolved layout. */
uint64_t layout_row_bytes(const struct layout *layout);

struct layout_text {
    char text[64];
};

/* As a user writes it: `layout_text(layout).text` is "640x480:u8x3". */
struct layout_text layout_text(const struct layout *layout);

/* Whether the next frame starts before this one ends, between its rows. */
bool layout_interleaves(const struct layout *layout);

/* Fails unless that many frames fit between the rows, where they interleave. */
int layout_check_frames(const struct layout *layout, uint64_t frames, struct error *error);

/* Bytes from the first sample to the last, or UINT64_MAX if that overflows. `frames` is not 0. */
uint64_t layout_span(const struct layout *layout, uint64_t frames);

#endif
