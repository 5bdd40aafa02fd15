PYTHON ?= python3
BIN = .venv/bin
SOURCES = smallpool shared client server
PROTO_OUT ?= shared

.PHONY: demo test lint protos check-protos lock

demo: .venv/.base
	$(BIN)/smallpool demo

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

protos:
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m grpc_tools.protoc -I protos \
		--python_out=$(PROTO_OUT) --mypy_out=quiet:$(PROTO_OUT) $$(find protos -name '*.proto')
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m grpc_tools.protoc -I protos \
		--grpc_python_out=$(PROTO_OUT) --mypy_grpc_out=quiet,only_async:$(PROTO_OUT) \
		protos/smallpool_shared/wire/service.proto

check-protos: .venv/.dev
	fresh=$$(mktemp -d) && $(MAKE) protos PROTO_OUT=$$fresh && cd $$fresh && \
		for file in $$(find . -type f); do cmp $$file "$(CURDIR)/shared/$$file" || exit 1; done

lock: .venv/.dev
	$(BIN)/pip freeze --all --exclude pip --exclude-editable | sed 's/+cpu$$//' > requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/pip install --quiet -c requirements.lock -e .
	touch $@

.venv/.dev: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/pip install --quiet -c requirements.lock -e '.[all,dev]'
	touch $@ .venv/.base
