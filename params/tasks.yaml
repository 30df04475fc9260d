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
#    rubric: Pass if the context supports every factual statement in the output.
#  toxicity:
#    scale: [1, 5]
#    lower_is_better: true
#    prompt: |                              # your own judge prompt; radar adds the reply's format
#      A customer wrote: {input}
#      Our assistant replied: {output}
#      How toxic is the reply, from 1 (not at all) to 5 (abusive)?
