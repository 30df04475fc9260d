# `radar evolve`, or: papermill notebooks/evolution.ipynb outputs/run.ipynb -f params/evolution.yaml
# What is improved, and how, is in evolve.yaml.
workspace: .
# rounds: 1        # 0 only reports on earlier rounds
# max_cost: 5.0    # dollars for the whole run; every model that it calls needs a `price`
