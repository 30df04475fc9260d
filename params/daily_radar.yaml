# The daily radar. Its sources are in sources.yaml, and your interests in profile.yaml.
workspace: .
mode: rules     # rules needs no key and leaves value U; llm has a model judge each signal
judge:          # for llm mode, an entry of models.yaml; default: the first
budget: 15      # signals judged for a date, one call each
max_cost:       # dollars that a run may spend; default: no cap
