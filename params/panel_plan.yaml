# The panel plan: `radar plan [FILE]`, or notebooks/panel_plan.ipynb with papermill.
workspace: .
# table: gradings.csv           # one file or a list; default: the store
# task: helpfulness             # default: one panel for all tasks
# gap: 0.5                      # the gap between two models to settle, on the task's scale
# columns: {item: question_id}  # which of the file's columns is which
# scale: 1-5                    # or binary; default: tasks.yaml, else the data
