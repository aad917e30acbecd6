PYTHON ?= python3
BIN := .venv/bin
# The tests start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint chaos bench-loop bench-savings bench-mturk bench-site bench-aggregate bench-catalogue bench-workflows \
	bench-prolific bench-policies bench-retainer

demo: .venv/.installed
	$(BIN)/crowdpilot demo

test: .venv/.installed-test
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --dist worksteal $(ARGS)

lint: .venv/.installed-test .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

SCHEDULES ?= 3000
chaos: .venv/.installed-test
	$(BIN)/pytest -n auto tests/faults --schedules $(SCHEDULES) $(ARGS)

bench-mturk: .venv/.installed-sandbox
bench-loop bench-savings bench-mturk bench-aggregate bench-catalogue bench-workflows bench-prolific \
		bench-policies bench-retainer: bench-%: .venv/.installed
	$(BIN)/python -m benchmarks.$* $(ARGS)

bench-site: .venv/.installed
	$(BIN)/python -m benchmarks.work_site $(ARGS)

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-%: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
