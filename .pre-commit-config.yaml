# The linters of .ci/run, from the environment that CONTRIBUTING.md sets up.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types_or: [python, pyi]
      - id: cython-lint
        name: cython-lint
        entry: cython-lint
        language: system
        files: \.(pyx|pxd)$
      - id: lint-imports
        name: import layers
        entry: lint-imports
        language: system
        pass_filenames: false
        files: ^crowdfast/
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        pass_filenames: false
        files: ^crowdfast/
