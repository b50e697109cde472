# gpuimgctl loads libhdf5 on first use, by the soname that linking it would have recorded.

HDF5_FOLDERS := $(patsubst -L%,%,$(filter -L%,$(LDFLAGS) $(call package_libs,hdf5))) \
	$(shell pkg-config --variable=libdir hdf5 2>/dev/null)
HDF5_LIBRARY := $(firstword $(wildcard $(HDF5_FOLDERS:=/libhdf5.so)))
HDF5_SONAME := $(shell objdump -p '$(HDF5_LIBRARY)' 2>/dev/null | sed -n 's/^ *SONAME *//p')
PROJECT_CPPFLAGS += -DHDF5_SONAME='"$(HDF5_SONAME)"'

# Another soname comes with other headers.
$(call objects,$(wildcard client/ctl/formats/hdf5_*.c)): $(BUILD)/obj/HDF5_SONAME.settings
