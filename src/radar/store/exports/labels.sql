SELECT date, signal, value_level, rater, judge_mode
FROM labels
ORDER BY id
