"""How one test has fared over the latest campaigns."""

from msgspec import Struct

from hfr_celery.core.findings.comparison import counterparts
from hfr_celery.core.findings.judging import Finding
from hfr_celery.core.model.campaigns import Campaign
from hfr_celery.core.model.jobs import Job, jobs_of
from hfr_celery.service.context import ServiceContext
from hfr_celery.service.queries.campaigns import CampaignReader, every_campaign
from hfr_celery.service.queries.findings import JobReader

_CAMPAIGNS = 10


class Past(Struct):
    campaign: str
    started_at: float
    finding: Finding
    passed: int
    failed: int
    skipped: int


class PastFindings:
    """Remembers the jobs of the finished campaigns among the latest."""

    def __init__(self, context: ServiceContext, job_reader: JobReader) -> None:
        self._context, self._job_reader = context, job_reader
        self._kept: dict[str, tuple[Campaign, list[Job]]] = {}

    def of(self, job: Job, test: str) -> list[Past]:
        """The newest first."""
        readers = every_campaign(self._context)[-_CAMPAIGNS:]
        known = self._kept = {reader.campaign.id: (reader.campaign, self._jobs(reader)) for reader in readers}
        past = []
        for campaign, jobs in reversed(known.values()):
            same = counterparts([other for other in jobs if other.node == job.node], [job]).get(job)
            if same and (judged := self._job_reader.job(same).findings.judge([test]).get(test)):
                counts = judged.passed, judged.failed, judged.skipped
                past.append(Past(campaign.name, campaign.started_at, judged.finding, *counts))
        return past

    def _jobs(self, reader: CampaignReader) -> list[Job]:
        campaign, jobs = self._kept.get(reader.campaign.id, (None, []))
        if campaign == reader.campaign and reader.campaign.is_over:
            return jobs
        return jobs_of(run for run in reader.runs() if not run.excluded)
