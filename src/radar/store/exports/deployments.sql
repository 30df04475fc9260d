SELECT changes.name, changes.date, action, number AS round, prompt, replaced,
    simulated AS "simulated:bool", iif(action = 'deploy', reason, NULL) AS reason,
    iif(action = 'deploy', evidence, NULL) AS "evidence:json"
FROM (SELECT *, lag(prompt) OVER (PARTITION BY name ORDER BY id) AS replaced FROM deployments)
    AS changes
JOIN round_results USING (round_id) JOIN rounds ON rounds.id = round_id
ORDER BY changes.id
