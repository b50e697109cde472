/* The arguments of the formats for encoders and networks. */
#ifndef PROTO_OPS_FORMAT_H
#define PROTO_OPS_FORMAT_H

enum { YUV_FORMAT, YUV_MATRIX, YUV_RANGE }; /* of fromyuv and toyuv */
enum yuv_format { YUV_NV12, YUV_I420, YUV_YUYV, YUV_UYVY };
enum yuv_matrix { YUV_BT601, YUV_BT709, YUV_IDENTITY };
enum yuv_range { YUV_LIMITED, YUV_FULL };

#endif
