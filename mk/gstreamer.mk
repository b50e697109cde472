# The GStreamer plugin, which is built where GStreamer's headers are.

GSTREAMER_PACKAGES := gstreamer-video-1.0 gstreamer-base-1.0
HAVE_GSTREAMER := $(shell pkg-config --atleast-version=1.20 $(GSTREAMER_PACKAGES) 2>/dev/null && echo 1)
GSTREAMER_FLAGS := $(call package_flags,$(GSTREAMER_PACKAGES))
GSTREAMER_LIBS = $(call package_libs,$(GSTREAMER_PACKAGES))
PLUGINDIR ?= $(LIBDIR)/gstreamer-1.0

PLUGIN := $(BUILD)/lib/libgstgpuimg.so
PLUGIN_SOURCES := $(wildcard client/gstreamer/*.c)
RATE_SOURCE := tests/bench/gstreamer/rate.c
GSTREAMER_SOURCES := $(PLUGIN_SOURCES) $(RATE_SOURCE)

$(call objects,$(GSTREAMER_SOURCES)) lint-c: private PROJECT_CPPFLAGS += $(GSTREAMER_FLAGS)
$(call objects,$(PLUGIN_SOURCES)): private PROJECT_CFLAGS += -fvisibility=hidden

# It has its own copy of the library, so it loads from any folder, and exports none of it.
PLUGIN_FLAGS := -shared -Wl,--exclude-libs,ALL $(if $(SANITIZE),,-Wl,--no-undefined)
$(PLUGIN): $(call objects,$(PLUGIN_SOURCES)) $(BUILD)/lib/libgpuimg.a
	$(call link,$(PLUGIN_FLAGS) $(GSTREAMER_LIBS) -lm)

$(BUILD)/$(RATE_SOURCE:.c=): $(call objects,$(RATE_SOURCE))
	$(call link,$(GSTREAMER_LIBS))

ifeq ($(HAVE_GSTREAMER),)
LACKING_HEADERS += $(GSTREAMER_SOURCES)
else
LIBRARIES += $(PLUGIN)
all: $(PLUGIN)
test-programs: $(BUILD)/$(RATE_SOURCE:.c=)
endif

# One more entry for the list in install.mk.
PUT_PLUGIN = ; put 644 "$(PLUGINDIR)/$(notdir $(PLUGIN))" cat $(PLUGIN)
install: installed_files += $(if $(filter $(PLUGIN),$(TO_BUILD))$(wildcard $(PLUGIN)),$(PUT_PLUGIN))
uninstall: installed_files += $(PUT_PLUGIN)
