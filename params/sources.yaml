# What the daily radar reads. `url` is a web address, or a path from the workspace.
#   kind: feed (RSS or Atom), github_releases, hf_papers, leaderboard or inbox
#   optional: max_age_days, full_text (read each entry's page), timeout (seconds, default 30)
sources:
  - {name: arxiv-cl, kind: feed, url: "https://rss.arxiv.org/rss/cs.CL"}
  - {name: hf-papers, kind: hf_papers, url: "https://huggingface.co/api/daily_papers"}
  - {name: vllm, kind: feed, url: "https://github.com/vllm-project/vllm/releases.atom", max_age_days: 30}
  - {name: bair-blog, kind: feed, url: "https://bair.berkeley.edu/blog/feed.xml", max_age_days: 30}
#  - {name: our-tool, kind: github_releases, url: "https://api.github.com/repos/OWNER/REPO/releases"}
#  - {name: our-board, kind: leaderboard, url: boards/latest.csv}
#  - {name: review, kind: inbox, url: inbox}   # a folder of notes (.md, .txt) or tables
