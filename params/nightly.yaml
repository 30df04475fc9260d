# `radar nightly`. Its steps also read their own files: daily_radar, judge_watch and bench.yaml.
folder: to_grade                 # each new or changed table of outputs in it is graded
route: panel                     # or drawn, or pairwise
sample: 1                        # the stable share of the items that is graded
# max_cost: 5                    # dollars for one run of the night, all steps together; needs prices
webhook_env: RADAR_WEBHOOK_URL   # the variable that holds a Slack-compatible webhook's address; "" for none
# reports_url: https://example.org/radar   # where you serve outputs/, for the webhook's links
