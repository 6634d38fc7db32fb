"""Format 1 took any file that ended in a job's id for that job's. Now only its own files are ever removed."""

from typing import Any

from hfr_celery.store.migrations.draft import Draft


def reservations_by_job(draft: Draft) -> dict[str, list[dict[str, Any]]]:
    """The reservations on the machines, by the number in which a file's name ends."""
    found: dict[str, list[dict[str, Any]]] = {}
    for machine, record in draft.hash_records("hfr:machines"):
        for file in record.get("reservation", {}).get("files", ()):
            found.setdefault(file.rpartition("-")[2], []).append(record["reservation"] | {"machine": machine})
    return found


def name_ended_jobs_files(draft: Draft) -> None:
    """Only a reservation that is still there can be a leftover."""
    reservations, names = reservations_by_job(draft), {}
    for run in draft.runs():
        for attempt in (*run.get("attempts", ()), *run.get("strays", ())):
            if github := attempt.get("github"):
                names[str(github["id"])] = attempt.get("name") or run["spec"]["name"]
    for github_id in reservations.keys() & names.keys():
        for job in draft.records(f"hfr:ended_job:{github_id}"):
            in_time = [found for found in reservations[github_id] if found["since"] <= (job["dead_since"] or 0)]
            job["files"] = sorted(
                {f"{names[github_id]}-{github_id}", *(f for found in in_time for f in found["files"])}
            )
