PYTHON ?= python3
BIN := .venv/bin
# One more than there are cores, since many tests wait for another process.
WORKERS ?= $(shell $(PYTHON) -c 'import os; print((os.cpu_count() or 1) + 1)')
CLOUDFLARE := agents ai wrangler @ai-sdk/openai @cloudflare/ai-chat @cloudflare/workers-types @types/node
FRAMEWORKS := langchain langchain-anthropic langchain-openai langgraph mcp openai-agents \
	opentelemetry-sdk pydantic-ai-slim
SDKS := anthropic botocore google-genai groq mistralai ollama openai openrouter
FRAMEWORK_TESTS := $(patsubst %,tests/client/integrations/test_%.py,langchain mcp openai_agents pydantic_ai versions)

.PHONY: demo test test-slow test-benchmarks test-oldest test-frameworks test-sdks-newest test-litellm test-stacks test-tools test-node test-firefox test-cloudflare-newest lint benchmarks

demo: .venv/installed
	$(BIN)/agents-devtools demo

test: .venv/installed-for-tests node_modules/installed
	$(BIN)/pytest -n $(WORKERS) --dist worksteal -m "not slow"

test-slow: .venv/installed-for-tests node_modules/installed
	$(BIN)/pytest -n $(WORKERS) --dist worksteal -m slow

test-benchmarks: .venv/installed-for-tests
	$(BIN)/pytest -n auto tests/project/tiny_benchmarks.py

test-oldest: .venv/installed-for-tests
	$(BIN)/uv venv --quiet --clear .peers/oldest
	$(BIN)/uv pip install --quiet --python .peers/oldest --resolution lowest-direct \
		--editable '.[grpc,mcp,s3]' 'pydantic>=2.11,<2.12'
	COLLECTOR_PYTHON=$(CURDIR)/.peers/oldest/bin/python $(BIN)/pytest -n auto tests/collector tests/ui
	$(BIN)/pytest -n auto tests/project/beside_agents.py

test-frameworks: test-frameworks-oldest test-frameworks-newest

# The date holds back what the pins depend on.
test-frameworks-oldest: VERSIONS := --exclude-newer 2025-12-27 --constraint tests/client/integrations/oldest.txt
test-frameworks-newest: VERSIONS := --upgrade
test-frameworks-%: .venv/installed-for-tests
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .peers/frameworks-$*
	$(BIN)/uv pip install --quiet --python .peers/frameworks-$* $(VERSIONS) msgspec $(FRAMEWORKS)
	$(BIN)/uv pip install --quiet --python .peers/frameworks-$* --no-deps --editable .
	AGENT_PYTHON=$(CURDIR)/.peers/frameworks-$*/bin/python $(BIN)/pytest $(FRAMEWORK_TESTS)

# Fails if an SDK has a finish reason, a stream event or a usage field that we do not know.
test-sdks-newest: .venv/installed-for-tests
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .peers/sdks
	$(BIN)/uv pip install --quiet --python .peers/sdks --upgrade msgspec pytest pytest-asyncio $(SDKS)
	PYTHONPATH=protocol .peers/sdks/bin/pytest --noconftest tests/protocol/test_sdk_*.py

test-litellm: .venv/installed-for-tests
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .peers/litellm
	$(BIN)/uv pip install --quiet --python .peers/litellm --upgrade ./client litellm
	AGENT_PYTHON=$(CURDIR)/.peers/litellm/bin/python $(BIN)/pytest tests/client/integrations/litellm_native.py

# PYTHONS names the interpreters, such as the oldest and the newest.
test-stacks: .venv/installed-for-tests
	set -e; for python in $(or $(PYTHONS),$(BIN)/python); do \
		$(BIN)/uv venv --quiet --clear --python $$python .peers/stacks; \
		$(BIN)/uv pip install --quiet --python .peers/stacks ./client gevent trio uvloop; \
		for runtime in threads asyncio uvloop trio gevent; do \
			.peers/stacks/bin/python tests/reliability/stacks.py $$runtime $(SECONDS_EACH); \
		done; \
	done

# Watching a tool rests on the interpreter's code objects, so run this with the newest too.
test-tools: .venv/installed-for-tests
	set -e; for python in $(or $(PYTHONS),$(BIN)/python); do \
		$(BIN)/uv venv --quiet --clear --python $$python .peers/tools; \
		$(BIN)/uv pip install --quiet --python .peers/tools --constraint requirements/product.txt \
			--requirement requirements/programs.txt ./client aiohttp click httpx requests starlette; \
		AGENT_PYTHON=$(CURDIR)/.peers/tools/bin/python $(BIN)/pytest -n $(WORKERS) tests/client/program \
			tests/collector/replay/test_tools.py -k "not frameworks and not same_id"; \
	done

# The hook rests on what each version of Node tells of itself, so try the oldest and the newest.
test-node: .venv/installed-for-tests node_modules/installed
	set -e; for version in 20 26; do \
		[ -x .peers/node$$version/bin/node ] || micromamba create --yes --quiet \
			--prefix $(CURDIR)/.peers/node$$version --override-channels -c conda-forge nodejs=$$version; \
		AGENT_NODE=$(CURDIR)/.peers/node$$version/bin/node $(BIN)/pytest -n $(WORKERS) tests/client/node; \
	done

# A stock Firefox, which later versions of Playwright ask for commands that it lacks.
test-firefox: .venv/installed-for-tests node_modules/installed
	[ -x .peers/firefox/bin/firefox ] || micromamba create --yes --quiet \
		--prefix $(CURDIR)/.peers/firefox --override-channels -c conda-forge firefox=157 gtk3 alsa-lib
	$(BIN)/uv pip install --quiet --python .venv --target .peers/playwright playwright==1.62.0
	PYTHONPATH=.peers/playwright FIREFOX=$(CURDIR)/.peers/firefox/bin/firefox \
		LD_LIBRARY_PATH=$(CURDIR)/.peers/firefox/lib \
		$(BIN)/pytest $(addprefix tests/ui/test_,loop.py truth.py context.py runs.py problems.py sent.py waterfall.py)

test-cloudflare-newest: .venv/installed-for-tests node_modules/installed
	npm install --silent --prefix .peers/cloudflare $(addsuffix @latest,$(CLOUDFLARE))
	CLOUDFLARE_MODULES=.peers/cloudflare/node_modules $(BIN)/pytest tests/client/js

lint: .venv/installed-for-tests node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

PEERS := .peers/clients/installed .peers/phoenix/installed .peers/ccusage
benchmarks: .venv/installed-for-tests $(if $(BESIDE),,$(PEERS))
	$(BIN)/python -m benchmarks $(ONLY) $(if $(BESIDE),--beside $(BESIDE)) $(if $(V1),--v1 $(V1))

.peers/ccusage:
	npm install --silent --prefix $@ ccusage@20.0.24

.peers/%/installed: benchmarks/peers/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

.venv/installed: pyproject.toml
	[ -x $(BIN)/pip ] || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-for-tests: pyproject.toml $(wildcard requirements/*.txt)
	[ -x $(BIN)/pip ] || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements/dev.txt uv
	$(BIN)/uv pip install --quiet --python .venv --editable . \
		$(addprefix --requirement ,$(wildcard requirements/*.txt))
	touch .venv/installed $@

# Without Node, the tests that need it skip.
node_modules/installed: package.json
	if command -v npm >/dev/null; then npm install --silent && touch $@; fi
