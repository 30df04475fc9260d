# `radar ab`, or: papermill notebooks/ab_analysis.ipynb outputs/ab.ipynb -f params/ab_analysis.yaml
workspace: .
# table: gradings.csv      # default: the store
# incumbent: prompt-v1     # the arm in use: a value of the `model` column
# candidate: prompt-v2
# task: helpfulness        # needed when the arms met several; the others guard it
# gate: welch              # or paired, which is stronger when the arms share their scenarios
# How to read the table, as --column, --set, --wide and --scale:
# columns: {item: question_id, model: variant}
# values: {judge: house-judge}
# wide: judges
# scale: 1-5
