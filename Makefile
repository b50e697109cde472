# Builds, tests and installs gpuimg. `make help` lists the targets.
#
#   BUILD=dir       where the results go (build)
#   NVCC=           build without CUDA, even if there is a GPU
#   CUDA_ARCHS=90   build for these GPUs, or for `all`, instead of this machine's
#   SANITIZE=list   as for -fsanitize=; use a BUILD of its own
#   WERROR=1        warnings are errors

BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
VERSION := $(shell sed -n 's/^.define GPUIMG_VERSION "\(.*\)"/\1/p' proto/gpuimg_defs.h)
SONAME := libgpuimg.so.0

DAEMON_PACKAGES := liblz4 libuv inih libsystemd jansson
CTL_PACKAGES := libpng libtiff-4 libjpeg jansson expat libdeflate liblz4 hdf5
package_flags = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(1) 2>/dev/null))
package_libs = $(shell pkg-config --libs $(1) 2>/dev/null)

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
	$(if $(WERROR),-Werror)
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
PROJECT_CPPFLAGS := -D_GNU_SOURCE -I. -Iclient/include -iquote proto \
	$(call package_flags,$(DAEMON_PACKAGES) $(CTL_PACKAGES))
# No contraction, on either compiler: the two back ends then round alike.
PROJECT_CFLAGS := -std=c11 -fPIC -pthread -ffp-contract=off -fno-math-errno $(WARNINGS) \
	$(SANITIZE_FLAGS)
LINK = $(CC) $(CFLAGS) $(SANITIZE_FLAGS) -pthread $(LDFLAGS)

sources = $(sort $(shell find $(1) -name '$(2)'))
objects = $(patsubst %,$(BUILD)/obj/%.o,$(1))

# In both the library and the daemon.
COMMON_OBJECTS := $(call objects,$(call sources,driver proto,*.c))
LIB_OBJECTS := $(call objects,$(call sources,client/lib,*.c))
CTL_OBJECTS := $(call objects,$(call sources,client/ctl codec,*.c))
DAEMON_SOURCES := $(call sources,codec daemon kernels,*.c)

include mk/cuda.mk
DAEMON_OBJECTS := $(call objects,$(DAEMON_SOURCES))
DAEMON_LIBS = $(call package_libs,$(DAEMON_PACKAGES)) $(CUDA_LIBS) -lm
CTL_LIBS = $(call package_libs,$(filter-out hdf5,$(CTL_PACKAGES))) -lm

PROGRAMS := $(BUILD)/bin/gpuimgd $(BUILD)/bin/gpuimgctl
LIBRARIES := $(BUILD)/lib/libgpuimg.so $(BUILD)/lib/libgpuimg.a
EXAMPLES := $(patsubst client/%.c,$(BUILD)/%,$(wildcard client/examples/*.c))

.PHONY: all clean help
.DELETE_ON_ERROR:
.SECONDARY:
.DEFAULT_GOAL := all

all: $(PROGRAMS) $(LIBRARIES) $(EXAMPLES) ## the daemon, the tool, the library and the examples
	@echo "$(CUDA_SUMMARY)"
all: $(CUDA_CHOICE_FILE)

# Rewritten when a setting changes, so that everything that depends on it is rebuilt.
SETTINGS := $(CC) $(CFLAGS) $(CPPFLAGS) $(SANITIZE) $(CUDA_COMPILER)
$(BUILD)/obj/%.settings: FORCE
	@mkdir -p $(@D)
	@echo '$($*)' | cmp -s - $@ || echo '$($*)' > $@
.PHONY: FORCE

$(BUILD)/obj/%.c.o: %.c $(BUILD)/obj/SETTINGS.settings | $(CUDA_CHOICE_FILE)
	@mkdir -p $(@D)
	@echo "CC   $<"
	@$(CC) $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(PROJECT_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

define link
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(LINK) -o $@ $(filter %.o %.a,$^) $(1)
endef

$(BUILD)/bin/gpuimgd: $(DAEMON_OBJECTS) $(COMMON_OBJECTS)
	$(call link,$(DAEMON_LIBS))

$(BUILD)/bin/gpuimgctl: $(CTL_OBJECTS) $(BUILD)/lib/libgpuimg.a
	$(call link,$(CTL_LIBS))

$(BUILD)/examples/%: $(BUILD)/obj/client/examples/%.c.o $(BUILD)/lib/libgpuimg.a
	$(call link)

SHARED_FLAGS := -shared -Wl,-soname,$(SONAME),--version-script=client/lib/libgpuimg.map \
	$(if $(SANITIZE),,-Wl,--no-undefined)
$(BUILD)/lib/$(SONAME): $(LIB_OBJECTS) $(COMMON_OBJECTS) client/lib/libgpuimg.map
	$(call link,$(SHARED_FLAGS))

$(BUILD)/lib/libgpuimg.so: $(BUILD)/lib/$(SONAME)
	@ln -sf $(SONAME) $@

# One object with only the public names global, so that ours never clash with a program's.
$(BUILD)/lib/libgpuimg.a: $(LIB_OBJECTS) $(COMMON_OBJECTS)
	@mkdir -p $(@D)
	@echo "AR   $@"
	@$(LD) -r -o $(BUILD)/obj/libgpuimg.o $^
	@objcopy --wildcard --keep-global-symbol='gpuimg_*' $(BUILD)/obj/libgpuimg.o
	@rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/libgpuimg.o

clean: ## remove the build folder
	rm -rf $(BUILD)

help: ## this list
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' Makefile mk/*.mk | \
		awk -F '|' '{ printf "%-16s%s\n", $$1, $$2 }'

include mk/test.mk $(filter-out mk/cuda.mk mk/test.mk,$(wildcard mk/*.mk))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
