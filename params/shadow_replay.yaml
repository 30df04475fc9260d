# `radar replay`, or papermill on notebooks/shadow_replay.ipynb. Command options override these.
workspace: .
limit: 500              # outputs to send, a task; a stored reply is never paid for again
# candidate: new-judge  # a name from models.yaml, or a judge in `table`
# replaces: old-judge   # left out: rehearse an addition, against the panel's mean
# rubric: edited.txt    # in place of a candidate: the seated judges regrade under this rubric
# task: helpfulness     # left out: every task
# table: gradings.csv   # take the verdicts from a file, and call nobody
# max_cost: 5           # dollars
# fail_on: hold         # exit with 4 on these recommendations
