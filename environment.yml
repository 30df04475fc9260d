# conda-forge's polars and openai lag behind, so the pinned packages come through pip.
name: radar
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - -r requirements.lock
      - -e .
