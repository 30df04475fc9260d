# The prompt that `radar evolve` improves. Remove the # from the lines that you use.
# Paths are relative to the workspace.
#name: support-reply            # applications read outputs/prompts/support-reply.txt
#prompt: prompts/support.txt    # the first incumbent, sent as the system message
#scenarios: scenarios.jsonl     # item, input; optional: reference, held_out, cluster
#task: helpfulness              # from tasks.yaml
#guard_tasks: [grounded]        # optional: a significant loss on one blocks a win
#generator: house-writer        # from models.yaml
#gate: welch                    # optional; or paired
#min_effect: 0.2                # optional: the effect size that a win must exceed
#target: house-model            # from models.yaml

# Or your own application as the target. It reads {"prompt": …, "input": …} from standard input
# and prints {"output": …, "context": …}.
#target:
#  command: [python, app.py]
#  model: house-model           # optional: the model behind it, which then does not judge
#  timeout: 120                 # seconds for one scenario
#  concurrency: 4
