# The explorer: `radar explore [FILE]`, which opens notebooks/explore_disagreement.ipynb.
workspace: .
# table: gradings.csv           # one file or a list; default: the store
# labels: our-labels.csv        # where labels are kept; default: the store, or beside the file
# How to read the table, and which rows to keep: see docs/tables.md.
# columns: {item: question_id}
# scale: 1-5
# where: "category = 'math'"
