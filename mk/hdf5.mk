# gpuimgctl loads libhdf5 on first use, by the soname that linking it would have recorded.

HDF5_FOLDERS := $(patsubst -L%,-B%,$(filter -L%,$(LDFLAGS) $(call package_libs,hdf5)))
HDF5_SONAME := $(shell objdump -p "$$($(CC) $(HDF5_FOLDERS) -print-file-name=libhdf5.so \
	2>/dev/null)" 2>/dev/null | sed -n 's/^ *SONAME *//p')
PROJECT_CPPFLAGS += -DHDF5_SONAME='"$(HDF5_SONAME)"'

# Another soname comes with other headers.
$(call objects,$(wildcard client/ctl/formats/hdf5_*.c)): $(BUILD)/obj/HDF5_SONAME.settings
