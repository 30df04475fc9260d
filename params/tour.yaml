# papermill notebooks/tour.ipynb outputs/tour.ipynb -f params/tour.yaml
workspace: .
# table: gradings.csv   # columns item, model, judge and score; default: a simulated table
