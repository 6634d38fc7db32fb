"""From format 1, which HFR 0.1 stored, to format 2.

Steps spell out the keys and values of their time, and use no record class, since those go on changing.
"""

from hfr_celery.store.migrations.to_format_2 import campaigns, hints, job_files, kinds, stays

STEPS = [
    hints.drop_queued_hints,
    kinds.give_blocks_kinds,
    kinds.give_stops_kinds,
    stays.turn_sightings_into_stays,
    job_files.name_ended_jobs_files,
    stays.index_runs_under_way,
    stays.forget_suspects,
    kinds.give_machine_problems_kinds,
    campaigns.name_the_campaign,
]
