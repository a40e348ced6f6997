"""Monitoring: follow a model's decisions period by period, and raise an alarm when they go wrong.

`history` counts the rows of each period, and `judgement` concludes from those counts. An alarm
has one of three causes: a gap between groups (`alarms`), a model that no longer works
(`model_checks`), or something that can no longer be watched (`blind_spots` and `feed`).
`timeline` only shows what was concluded.

Estimates, intervals, the clearing of a gap and the faults of a model are the audit's own. What
monitoring adds are tests that stay valid although they are repeated in every period.
"""
