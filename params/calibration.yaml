# Labelling a sample, and the answer on people's scale: notebooks/calibration.ipynb.
workspace: .
# table: [gradings.csv, outputs.jsonl]   # one file or a list; default: the store
# size: 100                     # outputs in the queue; raise it to add more
# task: helpfulness             # default: all tasks share the queue
# by: Kit                       # your name; default: the form asks
# seed: 0
# labels: our-labels.csv        # where labels are kept; default: the store, or beside the file
# How to read the table, and which rows to keep: see docs/tables.md.
