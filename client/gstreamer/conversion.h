/*
 * Fits a user's chain between two pads: chooses the output's caps, and makes the plan.
 *
 * The chain sees grey, a mosaic, or red, green, blue and perhaps alpha, in that order. Operations
 * are put before and after it that convert from and to the formats of the caps.
 */
#ifndef GSTREAMER_CONVERSION_H
#define GSTREAMER_CONVERSION_H

#include <gpuimg_chain.h>

#include "arguments.h"
#include "video.h"

/* A chain that could make video, with its tables. */
struct recipe {
    char *text;
    gpuimg_chain *chain;
    struct tables tables;
};

/* Clear it even if this fails. */
bool recipe_load(struct recipe *recipe, const char *chain, const char *tables, GError **error);
void recipe_clear(struct recipe *recipe);

/* The video that a chain can take, as far as its text tells. The text may be bad, or NULL. */
GstCaps *chain_input_caps(const char *text);

struct conversion {
    struct video input, output;
    GstCaps *caps; /* of the output */
    gpuimg_plan *plan;
    struct gpuimg_target targets[GPUIMG_MAX_OUTPUTS]; /* of the plan's outputs, within one frame */
};

/* `allowed` is what downstream takes. Clear the conversion even if this fails. */
bool conversion_create(struct conversion *conversion, gpuimg_client *client,
                       const struct recipe *recipe, const GstCaps *input, GstCaps *allowed,
                       GError **error);
void conversion_clear(struct conversion *conversion);

#endif
