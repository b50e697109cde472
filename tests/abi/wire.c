/*
 * Names everything that crosses between the library and the daemon, for abidw to describe. The
 * public enums that no function's type mentions are here too, since the library's baseline misses
 * them.
 */
#include "gpuimg_channel.h"
#include "gpuimg_points.h"
#include "proto/blueprint.h"
#include "proto/channel.h"
#include "proto/geo.h"
#include "proto/message.h"
#include "proto/ring.h"

enum wire_constant {
    WIRE_MAGIC = PROTOCOL_MAGIC,
    WIRE_VERSION = PROTOCOL_VERSION,
    WIRE_REQUEST_MIN_BYTES = REQUEST_MIN_BYTES,
    WIRE_JOB_ISOLATE = JOB_ISOLATE,
    WIRE_JOB_REPEAT_INPUT = JOB_REPEAT_INPUT,
    WIRE_INPUT_ONE_FRAME = INPUT_ONE_FRAME,
    WIRE_PLACE_INPUT = PLACE_INPUT,
    WIRE_PLACE_STATE_IN = PLACE_STATE_IN,
    WIRE_PLACE_STATE_OUT = PLACE_STATE_OUT,
    WIRE_PLACE_OUTPUT = PLACE_OUTPUT,
    WIRE_WAKE_SEMAPHORE = WAKE_SEMAPHORE,
    WIRE_WAKE_BELL = WAKE_BELL,
    WIRE_TABLE_ALIGNMENT = BLUEPRINT_TABLE_ALIGNMENT,
    WIRE_GPU_MEMORY_GRAIN = GPU_MEMORY_GRAIN,
    WIRE_GEO_WRAP_AXIS = GEO_WRAP_AXIS,
    WIRE_GEO_FALLBACK = GEO_FALLBACK,
    WIRE_GEO_ROUTE_COUNT = GEO_ROUTE_COUNT,
    WIRE_GEO_CANDIDATE_COUNT = GEO_CANDIDATE_COUNT,
    WIRE_GEO_HEADER_SIZE = GEO_HEADER_SIZE,
    WIRE_GEO_WORD_BITS = GEO_WORD_BITS,
    WIRE_CHANNEL_MAGIC = CHANNEL_MAGIC,
    WIRE_CHANNEL_VERSION = CHANNEL_VERSION,
    WIRE_CHANNEL_PUBLIC = CHANNEL_PUBLIC,
    WIRE_CHANNEL_RESTORED = CHANNEL_RESTORED,
    WIRE_FIRST_PLACE_ALIGNMENT = CHANNEL_FIRST_PLACE_ALIGNMENT,
    WIRE_PLACE_ALIGNMENT = CHANNEL_PLACE_ALIGNMENT,
};

struct wire {
    enum wire_constant constant;
    enum gpuimg_error error;
    enum gpuimg_type type;
    enum gpuimg_priority priority;

    enum feature feature;
    enum request_type request_type;
    struct request request;
    struct reply reply;

    struct blueprint_header blueprint_header;
    struct op_descriptor op;
    struct table_descriptor table;
    struct variable_descriptor variable;
    enum geo_key geo_key;
    enum geo_method geo_method;

    struct ring_header ring_header;
    struct ring_submission submission;
    struct ring_completion completion;
    struct ring_annex annex;
    struct job_inputs inputs;
} wire;

struct gpuimg_chunk_header chunk_header;
struct channel_header channel_header;
struct channel_record channel_record;

struct public_enums {
    enum gpuimg_argument_kind argument_kind;
    enum gpuimg_argument_flag argument_flag;
    enum gpuimg_reference_kind reference_kind;
    enum gpuimg_axes_flag axes_flag;
    enum gpuimg_heights heights;
    enum gpuimg_table_flag table_flag;
    enum gpuimg_channel_flag channel_flag;
    enum gpuimg_subscriber_flag subscriber_flag;
} public_enums;
