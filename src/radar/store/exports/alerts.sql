SELECT date, alerts.judge, judge_version, task, status, message,
    status = 'severe' AND removals.judge IS alerts.judge AS "removed:bool"
FROM alerts LEFT JOIN removals USING (date)
ORDER BY alerts.rowid
