"""The daily radar: fetch, deduplicate, snapshot, gates, select, judge, decide, digest."""
