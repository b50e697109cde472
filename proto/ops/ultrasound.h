/* The arguments of the ultrasound operations. */
#ifndef PROTO_OPS_ULTRASOUND_H
#define PROTO_OPS_ULTRASOUND_H

/* Far beyond any physical value, yet products and quotients of a few stay finite and above 0. */
#define ULTRASOUND_SMALLEST 1e-12
#define ULTRASOUND_LARGEST 1e12

enum { DELAYSUM_TABLE };

enum { DEMODULATE_FS, DEMODULATE_FC, DEMODULATE_T0, DEMODULATE_CUTOFF };

enum {
    BEAMFORM_FS,
    BEAMFORM_FC,
    BEAMFORM_C,
    BEAMFORM_T0,
    BEAMFORM_PITCH,
    BEAMFORM_X,
    BEAMFORM_Z,
    BEAMFORM_FNUMBER,
    BEAMFORM_WINDOW,
    BEAMFORM_DELAY,
    BEAMFORM_ANGLES,
    BEAMFORM_ELEMENTS,
    BEAMFORM_TRANSMIT,
};
enum { BEAMFORM_RECT, BEAMFORM_HANN, BEAMFORM_TUKEY };
enum { AXIS_FIRST, AXIS_STEP, AXIS_COUNT, AXIS_VALUES };       /* the list in x= and in z= */
enum { ELEMENT_X, ELEMENT_Z, ELEMENT_NORMAL, ELEMENT_VALUES }; /* a row of elements= */

#define BEAMFORM_MAX_ANGLES 256
#define BEAMFORM_MAX_WAVES 1024 /* rows of transmit= */

enum { BMODE_RANGE };

enum { DOPPLER_PRF, DOPPLER_FC, DOPPLER_C };

#endif
