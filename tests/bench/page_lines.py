"""Which of the benchmarks' rows the manual shows, and how it groups them into lines."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Line:
    """Sums up the rows of one family whose measure has `pattern`. They share a unit."""

    label: str
    against: str
    family: str
    pattern: str
    in_readme: bool = False

    def rows_of(self, rows):
        of_family = (row for row in rows if row["family"] == self.family)
        return [row for row in of_family if re.search(self.pattern, row["measure"])]


# fmt: off
PEERS = [
    Line("On the device: `affine`, linear", "CV-CUDA", "cvcuda", "affine, linear", True),
    Line("On the device: `affine`, cubic", "CV-CUDA", "cvcuda", "affine, cubic"),
    Line("On the device: a matrix for each frame", "CV-CUDA", "values", "CV-CUDA", True),
    Line("On the device: `resize`, linear", "CV-CUDA", "cvcuda", "720, linear", True),
    Line("On the device: `resize`, cubic", "CV-CUDA", "cvcuda", "720, cubic"),
    Line("On the device: `resize`, area", "CV-CUDA", "cvcuda", "720, area", True),
    Line("On the device: `flip`", "CV-CUDA", "cvcuda", "flip"),
    Line("On the device: `gaussian`, `median`, `dilate`", "CV-CUDA", "filters", "CV-CUDA", True),
    Line("On the device: `calc`", "CuPy's ElementwiseKernel", "calc", "CuPy", True),
    Line("On the device: `decompress`", "nvCOMP's LZ4", "compress", "^decompress.*nvCOMP", True),
    Line("On the device: `compress`", "nvCOMP's LZ4", "compress", "^compress.*nvCOMP"),
    Line("On the device: `backproject`, 32 slices", "ASTRA", "tomography", "angles / ASTRA", True),
    Line("On the device: `integrate`, 2,000 rings", "cuSPARSE", "integrate", "rings.*cuSPARSE",
         True),
    Line("On the device: `integrate`, one bin", "cuSPARSE", "integrate", "^one bin"),
    Line("On the device: `integrate`, a million bins", "cuSPARSE", "integrate", "^a million"),
    Line("On the device: `beamform`, 32 frames", "mach-beamform", "ultrasound", "served.*mach"),
    Line("The same with `elements=` and `transmit=`", "mach-beamform", "ultrasound",
         "any probe.*mach"),
    Line("The GStreamer element, grey and RGB", "`videoflip`", "gstreamer", "videoflip", True),
    Line("A camera at 30 Hz", "in-process CUDA", "paced", "1200 at 30 Hz, p50", True),
    Line("A camera at 200 Hz", "in-process CUDA", "paced", "1200 at 200 Hz, p50"),
    Line("A camera of 128x128 at 30 Hz", "in-process CUDA", "paced", "128 at 30 Hz, p50"),
    Line("A camera on irregular triggers", "in-process CUDA", "paced", "irregular.*p50"),
    Line("8 cameras that pause for 0 to 2 ms, p99", "CuPy in each", "cameras", "p99", True),
    Line("Frame after frame: `rotate 90`", "in-process CUDA", "latency", "1200:u8, rotate 90"),
    Line("Frame after frame: `flip`, point operations", "in-process CUDA", "latency",
         ", (flip|convert|lut|channels) "),
    Line("Frame after frame: `rotate 10`", "in-process CUDA", "latency", "rotate 10"),
    Line("Frame after frame: 128x128", "in-process CUDA", "latency", "one 128x128"),
    Line("128x128 from 8 processes, 4 jobs unfinished each", "one in-process loop", "latency",
         "8 processes, 4 unfinished"),
    Line("`gpuimg.run` on an ordinary NumPy frame", "OpenCV or CuPy", "arrays",
         "one frame.*quicker", True),
    Line("`gpuimg.run` on an ordinary stack of 128", "OpenCV or CuPy", "arrays", "stack.*quicker"),
    Line("`gpuimg.run` on an ordinary stack of 128", "OpenCV on all cores", "arrays", "each core"),
    Line("128 PNG files", "OpenCV on all cores", "files", "^PNG.*against", True),
    Line("128 TIFF files, plain and compressed", "OpenCV on all cores", "files",
         "TIFF files.*against"),
    Line("A TIFF stack, plain and compressed", "OpenCV", "files", "stack.*against"),
    Line("HDF5 to HDF5, compressed both ways", "h5py and NumPy", "hdf5", "", True),
    Line("`crs`, EPSG:4326 to UTM", "PROJ on one core", "geo", "UTM, served / libproj", True),
    Line("The CPU back end, 4 formats", "OpenCV, both on one core", "cpu", ""),
]

CEILINGS = [
    Line("Shared memory to shared memory, 4 processes", "two-way copies", "rotate", "two-way",
         True),
    Line("Shared memory to device memory", "uploads alone", "rotate", "into device memory"),
    Line("`decompress bslz4 ! stats`", "plain uploads", "compress", "! stats", True),
    Line("`decompress`, `rotate 90` and `compress`", "plain two-way copies", "compress", "two-way"),
    Line("`rotate 90 ! compress bslz4`", "plain uploads", "compress", "^rotate"),
    Line("The chains of [Recipes](recipes.md)", "two-way copies", "recipes", ""),
    Line("A matrix for each frame, in shared memory", "two-way copies", "values", "in shared"),
    Line("Interleaved frames: sinograms of 2048x900", "two-way copies", "values", "sinograms"),
    Line("64 boxes of 224x224 from one `u8x3` frame", "one copy each way", "values", "boxes"),
    Line("A new angle for each frame, from Python and C", "a fixed angle", "values", "new angle"),
    Line("`crs`", "two-way copies", "geo", "two-way"),
    Line("`integrate`, 2,000 rings", "uploads alone", "integrate", "the upload"),
    Line("The GStreamer element, grey and RGB", "a client in C", "gstreamer", "C client"),
    Line("Shared arrays from Python", "a client in C", "python", ""),
    Line("On the device: every family of operations", "its kernels alone", "device",
         "^(?!.*one frame a job)"),
    Line("On the device: one frame a job, from Python", "its kernels alone", "device",
         "one frame a job"),
    Line("On the device: `calc`", "a device copy", "calc", "bandwidth"),
    Line("On the device: `convolve`, 3x3 and 5x5", "`copy`", "filters", "^convolve"),
    Line("`crop` of 64x64: the upload", "the rectangle", "crop", "uploaded"),
    Line("`crop` of 64x64: the latency", "a frame of 64x64", "crop", "p50"),
]

SERVICE = [
    Line("The daemon's CPU, with a camera at 30 Hz", "", "paced", "at 30 Hz.*CPU"),
    Line("The daemon's CPU, with a camera at 200 Hz", "", "paced", "at 200 Hz.*CPU"),
    Line("The daemon's CPU, with 8 idle clients", "", "service", "^idle"),
    Line("The largest share of 4 unequal clients", "the smallest", "sharing", "largest share"),
    Line("A high-priority camera beside bulk work, p99", "", "sharing", "^high priority.*p99"),
    Line("A camera's longest wait while another client page-locks 1 GiB", "otherwise", "sharing",
         "registered, max"),
    Line("A camera's longest wait beside 20 new expressions", "", "calc", "camera"),
    Line("Planning a new expression", "", "calc", "a new expression"),
    Line("Planning a known expression", "", "calc", "a known expression"),
    Line("From `kill -9` to the next result", "", "service", "kill -9"),
    Line("A publisher with three subscribers, one stopped", "no subscriber", "channels",
         "1200 with two"),
    Line("From completion to a waiting subscriber, at 30 and 1,000 Hz", "", "channels", "p50"),
    Line("One slice of `backproject`", "", "tomography", "^backproject, one such"),
    Line("A high-priority camera beside `backproject`, p99", "alone", "tomography", "p99"),
    Line("RF to B-mode, 32 frames of 128x334", "", "ultrasound", "B-mode.*served"),
    Line("`visibility` on city maps of 512x512 and 1024x1024", "", "visibility", "berlin|paris"),
]

KERNELS = [
    Line("`rotate 90`, `flip`", "a device copy", "rotate", "kernel, u"),
    Line("Point operations, `lut`, unpacking", "a device copy", "pixel", "^(?!.*demosaic)"),
    Line("`bin`, `project`, `stats`", "a device copy", "reduce", "^(?!histogram|.*one u16)"),
    Line("`histogram`", "a device copy", "reduce", "^histogram"),
    Line("`demosaic`", "NPP", "pixel", "demosaic.*against NPP"),
    Line("`affine`, `resize`, `remap`", "NPP", "resample", r", \d\d+ x "),
    Line("`crs`", "PROJ on one core", "geo", "resident"),
    Line("`beamform`", "mach-beamform", "ultrasound", "resident / mach"),
    Line("`delaysum`, by the bytes of its table", "a device copy", "ultrasound", "^delaysum"),
]
# fmt: on
