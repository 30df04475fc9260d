# What the judges grade. A changed rubric or scale is a new task: the bench never pools the two.
tasks:
#  helpfulness:
#    scale: [1, 10]
#    rubric: >
#      How well does the output do what the input asks? 1: useless or wrong.
#      5: partly right, with gaps that matter. 10: complete, correct and plain.
#    bands: {poor: 1, fair: 5, good: 7.5}   # optional: each band's lowest score
#  grounded:
#    scale: binary
#    rubric: Pass if the context supports every factual statement in the output.
