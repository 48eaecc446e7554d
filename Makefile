# `make` builds ./resolver.pyz. It needs python3 (3.9 or newer, with venv) and a package index.
PYTHON ?= python3
# The config to build in.
CONFIG ?= configs/runners.yaml
# Further interpreters to add bytecode for. Any supported Python runs the archive; these start it faster.
BYTECODE_FOR ?=

VERSION := $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' runner_resolver/__init__.py)
SOURCES := $(shell find runner_resolver -name '*.py') $(wildcard build/*.py) build/header.sh build/requirements.txt
SCRIPTS = $(LAUNCHERS) $(wildcard tests/standins/*.sh tests/standins/*/*.sh) build/header.sh .ci/run
LAUNCHERS := $(sort $(wildcard runners/*.sh runners/lib/*.sh))
WORKFLOWS := $(sort $(wildcard build/*.yml))
TAR := tar --mtime=@946684800 --owner=0 --group=0 --numeric-owner --mode=go-w,a+rX -cf -
PIP := -m pip install --quiet --disable-pip-version-check
TOOLS := .venv/tools/bin
DEV := .venv/dev/bin

.PHONY: all demo test test-long lint bench dist schema lock clean FORCE
.DELETE_ON_ERROR:

all: resolver.pyz

resolver.pyz: $(SOURCES) $(CONFIG) .venv/tools/ready .venv/settings
	$(TOOLS)/python build/make_archive.py --config '$(CONFIG)' --output $@ $(BYTECODE_FOR)

EXAMPLE := --recipes docs/examples/recipes --key dsv4-fp4-b300-dynamo-sglang

demo: resolver.pyz
	@printf '\n== Where a job finds its checkpoint\n'
	RUNNER_NAME=gb300-nv_0 FRAMEWORK=dynamo-sglang MODEL_PREFIX=dsr1 PRECISION=fp8 IS_MULTINODE=true \
	  ./resolver.pyz model
	@printf '\n== The plan of a job, from its real launcher\n'
	./resolver.pyz plan docs/examples/master.yaml $(EXAMPLE)
	@printf '\n== A mistake that audit catches\n'
	./resolver.pyz audit docs/examples/mistake.yaml $(EXAMPLE); test $$? = 1

test: resolver.pyz .venv/dev/ready
	$(DEV)/python -m pytest --numprocesses auto --dist loadgroup -m 'not long' $(PYTEST_ARGS)

test-long: resolver.pyz .venv/dev/ready
	TEST_ALL_EXAMPLES=1 $(DEV)/python -m pytest --numprocesses auto --dist loadgroup -m 'long or hypothesis' $(PYTEST_ARGS)

lint: .venv/dev/ready
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy
	$(DEV)/lint-imports --no-cache
	shellcheck $(SCRIPTS)

bench: resolver.pyz .venv/dev/ready
	$(DEV)/python -m tests.bench.run $(BENCH_ARGS)

# The tarball is what an adopter unpacks. It has no entry for a folder, whose mode would be overwritten.
dist: resolver.pyz
	rm -rf dist && mkdir dist
	cp resolver.pyz dist/
	cd dist && sha256sum resolver.pyz > resolver.pyz.sha256
	$(PYTHON) build/make_manual.py dist
	$(TAR) --transform 's|^build/|.github/workflows/|' --transform 's|^$(CONFIG)$$|configs/runners.yaml|' \
	  --transform 's|^dist/||' resolver.pyz '$(CONFIG)' configs/runners.schema.json $(WORKFLOWS) $(LAUNCHERS) \
	  $$(find dist/docs -type f | LC_ALL=C sort) | gzip -n > dist/resolver-$(VERSION).tar.gz
	rm -r dist/docs

schema: resolver.pyz
	./resolver.pyz schema > configs/runners.schema.json

# Needs uv.
lock:
	cd build && for name in requirements tools dev; do \
	  uv pip compile --quiet --universal --python-version 3.9 --no-header --no-annotate \
	    $$([ $$name = dev ] || echo --generate-hashes) $$name.in -o $$name.txt || exit; \
	done

clean:
	rm -rf .venv dist resolver.pyz

.venv/%/ready: build/%.txt
	$(PYTHON) -m venv --clear .venv/$*
	.venv/$*/bin/python $(PIP) -r $<
	touch $@

# Changes when CONFIG or BYTECODE_FOR does, so that the archive is built again.
.venv/settings: FORCE
	@mkdir -p .venv && echo '$(CONFIG) $(BYTECODE_FOR)' | cmp -s - $@ || echo '$(CONFIG) $(BYTECODE_FOR)' > $@
