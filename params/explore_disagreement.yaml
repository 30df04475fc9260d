# Parameters of notebooks/explore_disagreement.ipynb. Options of `radar explore` override them.
workspace: .
# table: gradings.csv             # a file or a list of files; default: the store
# columns: {item: question_id}    # which of the file's columns is which
# values: {judge: house-judge}    # a value for a column that the file lacks
# wide: judges                    # what a wide table's score columns stand for: judges or tasks
# scale: 1-5                      # or binary; default: tasks.yaml, else the data
