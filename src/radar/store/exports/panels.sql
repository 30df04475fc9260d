SELECT panels.id AS panel, effective, reason, provisional AS "provisional:bool", name AS judge,
    version AS judge_version, mode AS judge_mode, model, lab
FROM panels JOIN seats ON panel_id = panels.id JOIN judges ON judges.id = judge_id
ORDER BY panels.id, name
