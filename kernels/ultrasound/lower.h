/* What the files that turn ultrasound operations into stages share. */
#ifndef KERNELS_ULTRASOUND_LOWER_H
#define KERNELS_ULTRASOUND_LOWER_H

#include "kernels/builder.h"
#include "proto/ops/ultrasound.h"

int lower_delaysum(struct builder *builder, const struct op_call *call);
int lower_demodulate(struct builder *builder, const struct op_call *call);
int lower_beamform(struct builder *builder, const struct op_call *call);
int lower_envelope(struct builder *builder, const struct op_call *call);
int lower_bmode(struct builder *builder, const struct op_call *call);
int lower_doppler(struct builder *builder, const struct op_call *call);

/* The seconds that `beamform delay=` adds to a wave. */
static inline double beamform_delay(const struct op_call *call, int wave)
{
    const struct op_arg delays = call->args[BEAMFORM_DELAY];
    return delays.count > 1 ? delays.values[wave] : op_real(call, BEAMFORM_DELAY);
}

/* Checks whichever of `elements=` and `transmit=` are given. The second sets `waves`. */
int probe_check(struct builder *builder, const struct op_call *call, int *waves);

/* Fills in the probe of a beamforming stage whose beam is ready. */
int probe_prepare(struct builder *builder, const struct op_call *call, const struct stage *stage);

/* builder_add for a stage that takes unaligned rows, as all of this family's do. */
struct stage *add_unaligned_stage(struct builder *builder, const struct stage_kind *kind,
                                  struct shape out, size_t params_size);

/* Refuses frames that are neither real (one channel) nor complex (two). */
int require_real_or_complex(struct builder *builder);

/*
 * Spreads `units` of output, each a sum of `terms` per frame, over passes that are short enough to
 * leave room for other jobs. Sets the stage's passes and work, and returns the units in each.
 */
int64_t split_into_passes(const struct builder *builder, struct stage *stage, int64_t units,
                          int64_t terms);

#endif
