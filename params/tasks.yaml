# What the judges grade. A changed rubric, prompt or scale is a new task: the two are never pooled.
tasks:
#  helpfulness:
#    scale: [1, 10]
#    rubric: >
#      How well does the output do what the input asks? 1: useless or wrong.
#      5: partly right, with gaps that matter. 10: complete, correct and plain.
#    bands: {poor: 1, fair: 5, good: 7.5}   # optional: each band's lowest score
#  grounded:
#    scale: binary
#    prompt: |                              # optional: your own judge prompt, with any column
#      Our manual says: {context}
#      Our assistant replied: {output}
#      Pass if the manual supports every factual statement in the reply.
