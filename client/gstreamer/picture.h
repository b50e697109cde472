/* Follows a chain for what a plan does not tell: the Bayer pattern, and the shape of a pixel. */
#ifndef GSTREAMER_PICTURE_H
#define GSTREAMER_PICTURE_H

#include <gpuimg_chain.h>

#include "video.h"

struct picture {
    bool is_on_its_side; /* rows have become columns */
    char pattern[5];     /* empty unless it is still a mosaic */
    int width, height;   /* of a mosaic */
};

/* Fails if an operation would mix a mosaic's colours, or `demosaic` names the wrong pattern. */
bool picture_after(const gpuimg_chain *chain, const struct video *input, struct picture *picture,
                   GError **error);

/* Whether the chain only moves whole pixels, and so does not care what their channels mean. */
bool chain_only_moves(const gpuimg_chain *chain);

bool operation_is(const struct gpuimg_operation *operation, const char *name);

/* The word of an argument that is a choice. */
const char *operation_choice(const struct gpuimg_operation *operation, const char *argument);

#endif
