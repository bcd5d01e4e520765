# Every target installs what it needs into this folder. It needs some python3, with which uv finds or fetches the
# version in .python-version.
UV := .tools/bin/uv
BIN := .venv/bin
READY := .venv/.synced

TOOLS := .tools/deploy

# Tests and benchmarks start many processes, which must not each compile every import again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test bench eval lint format protos generated breaking released deploy-check chaos install redis

run: $(READY)  ## Start everything, show it working on sample conversations, and leave it running
	@$(BIN)/afterword up --data .afterword --demo

test: $(READY)  ## Run every test; those that need Google's emulators run if they are installed
	$(BIN)/afterword models download
	HF_HUB_OFFLINE=1 $(BIN)/pytest -n auto --dist worksteal $(ARGS)

bench: $(READY)  ## Measure Afterword beside its baselines; ARGS="sweep load startup" for the other benchmarks
	$(BIN)/python -m bench $(ARGS)

eval: $(READY)  ## Measure extraction (DIALOGUES=directory) or retrieval (LOCOMO=file); see eval/README.md
	$(if $(DIALOGUES),$(BIN)/python -m eval.dialogues "$(DIALOGUES)" $(ARGS))
	$(if $(LOCOMO),$(BIN)/python -m eval.retrieval "$(LOCOMO)")
	$(if $(DIALOGUES)$(LOCOMO),,$(BIN)/python -m eval.capture $(ARGS))

lint: $(READY)  ## Check style, types, imports and protos
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/buf lint
	$(BIN)/buf format --diff --exit-code --path protos/afterword

format: $(READY)  ## Fix what can be fixed
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format --quiet
	$(BIN)/buf format --write --path protos/afterword

protos: $(READY)  ## Regenerate protos/gen
	rm -rf protos/gen/*
	PATH="$(CURDIR)/$(BIN):$$PATH" python -m grpc_tools.protoc -I protos/third_party -I protos \
		--python_out=protos/gen --mypy_out=quiet:protos/gen \
		$$(find protos/afterword protos/third_party -name '*.proto')
	PATH="$(CURDIR)/$(BIN):$$PATH" python -m grpc_tools.protoc -I protos/third_party -I protos \
		--grpc_python_out=protos/gen --mypy_grpc_out=quiet:protos/gen \
		$$(grep -rl '^service ' protos/afterword)
	find protos/gen/afterword/api protos/gen/buf/validate -type d -exec touch {}/__init__.py \;
	touch protos/gen/afterword/api/py.typed

generated: $(READY)  ## Rewrite the cloud set-up and the settings page from the code's declarations
	$(BIN)/afterword generate indexes > deploy/cloud/firestore.indexes.json
	$(BIN)/afterword generate topics > deploy/cloud/topics.auto.tfvars.json
	$(BIN)/afterword generate settings > docs/settings.md

breaking: $(READY)  ## Check that the protos still serve callers of the last release
	$(BIN)/buf build -o - | $(BIN)/buf breaking - --exclude-imports --against protos/released.binpb.gz

released: $(READY)  ## At a release: make today's protos the ones that `breaking` protects
	$(BIN)/buf build --exclude-source-info -o protos/released.binpb.gz

deploy-check: $(READY) | $(TOOLS)/bin/promtool  ## Try the manifests, dependency groups, alerts and gRPC guide with real tools
	PATH="$(CURDIR)/$(TOOLS)/bin:$(CURDIR)/.tools/bin:$$PATH" $(BIN)/pytest -m deployment tests/deployment $(ARGS)

chaos: $(READY)  ## Inject 200 faults under load on Google's emulators, and check the recorded history
	$(BIN)/python -m tests.chaos $(ARGS)

install: $(READY)

redis: .tools/redis/bin/redis-server  ## Install the Redis server that the cutover tests start on loopback

.tools/redis/bin/redis-server: | $(UV)
	micromamba create --quiet --yes --prefix $(CURDIR)/.tools/redis --channel conda-forge redis-server

$(TOOLS)/bin/kubectl:
	micromamba create --quiet --yes --prefix $(CURDIR)/$(TOOLS) --channel conda-forge kubernetes-server=1.34.3 \
		kubernetes-client=1.34.3 etcd=3.4.16 kustomize=5.8.1 grpcurl opentofu terraform-provider-google=7.33.0

# conda-forge's Prometheus lacks promtool. Debian's is unpacked and not installed, which would start a server.
$(TOOLS)/bin/promtool: | $(TOOLS)/bin/kubectl
	cd $(TOOLS) && { apt-get download -qq prometheus || { apt-get update -qq && apt-get download -qq prometheus; }; }
	cd $(TOOLS) && dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x --strip-components=2 ./usr/bin/promtool

$(READY): pyproject.toml uv.lock .python-version | $(UV)
	@$(UV) sync --quiet --locked --extra gcp
	@touch $@

$(UV):
	@echo "Installing into .tools and .venv ..."
	@python3 -m venv .tools
	@.tools/bin/pip install --quiet uv==0.14.1
