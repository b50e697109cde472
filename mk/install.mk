# `make install` and `make uninstall`. docs/install.md lists the variables.

BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
COMPLETIONDIR ?= $(DATADIR)/bash-completion/completions
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
# gpuimgd reads this path whatever the prefix is. CONFIG_FILE= installs no configuration.
CONFIG_FILE ?= /etc/gpuimg/gpuimgd.conf
LDCONFIG ?= $(if $(DESTDIR),,$(if $(filter 0,$(shell id -u)),ldconfig))

HEADERS := $(wildcard client/include/*.h) proto/gpuimg_defs.h
DAEMON_UNITS := gpuimgd.service gpuimgd.socket
MAN_PAGES := $(wildcard man/*.[1-8])
CMAKE_PACKAGE_DIR = $(LIBDIR)/cmake/gpuimg

# Both targets walk this list, so that they cannot disagree. It calls these two commands:
#   put MODE DESTINATION COMMAND...   the file holds what the command prints
#   link DESTINATION TARGET
define installed_files
	for program in $(PROGRAMS); do put 755 "$(BINDIR)/$${program##*/}" cat $$program; done; \
	put 644 "$(LIBDIR)/libgpuimg.so.$(VERSION)" cat $(BUILD)/lib/$(SONAME); \
	link "$(LIBDIR)/$(SONAME)" libgpuimg.so.$(VERSION); \
	link "$(LIBDIR)/libgpuimg.so" $(SONAME); \
	put 644 "$(LIBDIR)/libgpuimg.a" cat $(BUILD)/lib/libgpuimg.a; \
	put 644 "$(LIBDIR)/pkgconfig/gpuimg.pc" sed -e '/^#/d' -e 's|@VERSION@|$(VERSION)|' \
		-e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(call below_prefix,$(LIBDIR))|' \
		-e 's|@INCLUDEDIR@|$(call below_prefix,$(INCLUDEDIR))|' mk/gpuimg.pc.in; \
	for script in gpuimg-config.cmake gpuimg-config-version.cmake; do \
		put 644 "$(CMAKE_PACKAGE_DIR)/$$script" sed $(FILL_CMAKE) mk/$$script.in; \
	done; \
	for header in $(HEADERS); do put 644 "$(INCLUDEDIR)/$${header##*/}" cat $$header; done; \
	for unit in $(DAEMON_UNITS); do \
		put 644 "$(UNITDIR)/$$unit" sed $(RELOCATE) systemd/$$unit; \
		put 644 "$(UNITDIR)/gpuimgd@.$${unit#*.}" \
			sed $(RELOCATE) -f systemd/instance.sed systemd/$$unit; \
	done; \
	put 644 "$(UNITDIR)/gpuimg-nvidia.service" cat systemd/gpuimg-nvidia.service; \
	put 644 "$(SYSUSERSDIR)/gpuimg.conf" cat systemd/gpuimg.sysusers; \
	for page in $(MAN_PAGES); do \
		put 644 "$(MANDIR)/man$${page##*.}/$${page##*/}" \
			awk -v version=$(VERSION) -v programs=$(BUILD)/bin -f man/fill.awk $$page; \
	done; \
	put 644 "$(COMPLETIONDIR)/gpuimgctl" cat completion/gpuimgctl; \
	link "$(COMPLETIONDIR)/gpuimgd" gpuimgctl
endef
RELOCATE = -e 's|/usr/bin/gpuimgd|$(BINDIR)/gpuimgd|'
FILL_CMAKE = -e 's|@VERSION@|$(VERSION)|' -e 's|@SONAME@|$(SONAME)|' -e 's|@LIBDIR@|$(LIBDIR)|' \
	-e 's|@LIBDIR_TO_INCLUDEDIR@|$(shell realpath -ms --relative-to="$(LIBDIR)" "$(INCLUDEDIR)")|'
below_prefix = $(patsubst $(PREFIX)/%,$${prefix}/%,$(1))

# Only a PREBUILT that was asked for counts here: a guess could install stale programs.
TO_BUILD := $(if $(and $(PREBUILT),$(filter-out file,$(origin PREBUILT))),,$(PROGRAMS) $(LIBRARIES))

.PHONY: install uninstall

# Each file is renamed into place, which leaves running programs and mapped libraries intact.
install: $(TO_BUILD) ## install under PREFIX (/usr/local), in DESTDIR
	@set -e; umask 022; \
	put() { \
		mode=$$1 file="$(DESTDIR)$$2"; shift 2; \
		echo "INSTALL $$file"; mkdir -p "$${file%/*}"; \
		"$$@" > "$$file.new" || { rm -f "$$file.new"; exit 1; }; \
		chmod $$mode "$$file.new"; mv -f "$$file.new" "$$file"; \
	}; \
	link() { ln -sf "$$2" "$(DESTDIR)$$1"; }; \
	$(installed_files); \
	config="$(DESTDIR)$(CONFIG_FILE)"; \
	if [ -z "$(CONFIG_FILE)" ]; then :; \
	elif [ -e "$$config" ] || [ -L "$$config" ]; then echo "Kept the existing $$config."; \
	elif mkdir -p "$${config%/*}" 2>/dev/null && [ -w "$${config%/*}" ]; then \
		put 644 "$(CONFIG_FILE)" cat conf/gpuimgd.conf; \
	else echo "Cannot write $$config; without it gpuimgd uses its defaults."; fi
	@$(LDCONFIG)
	@$(if $(TO_BUILD),echo "$(CUDA_SUMMARY)")
ifeq ($(DESTDIR),)
	@echo "To run it as a service, as root:"
	@echo "  systemd-sysusers && systemctl daemon-reload && systemctl enable --now gpuimgd"
endif

uninstall: ## remove what install put there, except a configuration that was changed
	@set -e; \
	link() { rm -fv "$(DESTDIR)$$1"; }; \
	put() { link "$$2"; }; \
	$(installed_files); \
	rmdir "$(DESTDIR)$(CMAKE_PACKAGE_DIR)" 2>/dev/null || :; \
	config="$(DESTDIR)$(CONFIG_FILE)"; \
	if [ ! -f "$$config" ]; then :; \
	elif cmp -s conf/gpuimgd.conf "$$config" && [ -w "$${config%/*}" ]; then \
		rm -v "$$config"; rmdir --ignore-fail-on-non-empty "$${config%/*}"; \
	else echo "Kept $$config."; fi
	@$(LDCONFIG)
