# `radar replay`, or papermill on notebooks/shadow_replay.ipynb. Command options override these.
workspace: .
limit: 500              # new calls a task; every verdict that is already stored is used
# candidate: new-judge  # a name from models.yaml, or a judge in `table`
# replaces: old-judge   # left out: rehearse an addition, against the panel's mean
# task: helpfulness     # left out: every task
# table: gradings.csv   # take the verdicts from a file, and call nobody
# max_cost: 5           # dollars
