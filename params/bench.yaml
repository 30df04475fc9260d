# The bench: `radar bench [FILE]`, or notebooks/bench.ipynb with papermill.
workspace: .
# table: gradings.csv           # one file or a list; default: the store
# columns: {item: question_id}  # which of the file's columns is which
# values: {judge: house-judge}  # a value for a column that the file lacks
# wide: judges                  # or tasks: what a wide table's score columns stand for
# scale: 1-5                    # or binary; default: tasks.yaml, else the data
# min_items: 20                 # a score on fewer items is hidden
# max_half_width: 0.5           # and one less sure than this, in points of a 1-10 scale
