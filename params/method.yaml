# papermill notebooks/method.ipynb outputs/method.ipynb -f params/method.yaml
workspace: .
# table: gradings.csv   # one file or a list; default: the store
# task: helpfulness     # default: the one with the most scores
# scale: 1-5            # how to read the table, and which rows to keep: see docs/tables.md
