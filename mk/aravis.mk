# The example for GenICam cameras, which is built and linted where Aravis's headers are.

ARAVIS_SOURCE := client/examples/aravis/publish.c
ARAVIS_EXAMPLE := $(BUILD)/examples/aravis/publish
# Before this version, a buffer cannot say where its image is.
ARAVIS_LIBS := $(call package_libs,'aravis-0.8 >= 0.8.25')

ifeq ($(ARAVIS_LIBS),)
LACKING_HEADERS += $(ARAVIS_SOURCE)
else
all: $(ARAVIS_EXAMPLE)
$(call objects,$(ARAVIS_SOURCE)) lint-c: private PROJECT_CPPFLAGS += $(call package_flags,aravis-0.8)
$(ARAVIS_EXAMPLE): $(call objects,$(ARAVIS_SOURCE)) $(BUILD)/lib/libgpuimg.a
	$(call link,$(ARAVIS_LIBS))
endif
