# Format and static checks.

C_FOLDERS := client codec daemon driver kernels proto tests
FORMATTED := $(foreach kind,*.c *.h *.cu *.cuh,$(call sources,$(C_FOLDERS),$(kind)))
# TIDY=files checks only those. LACKING_HEADERS has the sources that cannot be compiled here.
TIDY ?= $(filter-out $(LACKING_HEADERS) $(if $(CUDA_COMPILER),,%_cuda.c),$(filter %.c,$(FORMATTED)))
LINT_VENV ?= $(BUILD)/lint-venv

.PHONY: lint lint-c lint-python format
lint: ## clang-format, clang-tidy, ruff and mypy
	@scripts/install-packages build test lint
	@$(MAKE) --no-print-directory lint-c lint-python

lint-c:
	@clang-format --dry-run -Werror $(FORMATTED)
	@printf '%s\n' $(TIDY) | xargs -P $$(nproc) -I{} \
		clang-tidy --quiet {} -- -std=c11 -fno-caret-diagnostics $(PROJECT_CPPFLAGS)

$(LINT_VENV)/ready: scripts/lint-requirements.txt
	/usr/bin/python3 -m venv $(LINT_VENV)
	$(LINT_VENV)/bin/pip install --quiet -r $<
	@touch $@

lint-python: $(LINT_VENV)/ready
	@$(LINT_VENV)/bin/ruff check --quiet .
	@$(LINT_VENV)/bin/ruff format --quiet --diff .
	@$(LINT_VENV)/bin/mypy --strict client/python/gpuimg

format: $(LINT_VENV)/ready ## rewrite the sources in the project's format
	@clang-format -i $(FORMATTED)
	@$(LINT_VENV)/bin/ruff format --quiet .
