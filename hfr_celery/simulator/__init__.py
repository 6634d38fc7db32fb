"""A simulated lab on loopback: GitHub, machines with SSH servers, and jobs that follow the reservation protocol."""

from hfr_celery.simulator.github.server import GitHub
from hfr_celery.simulator.job import Job
from hfr_celery.simulator.lab import Lab
from hfr_celery.simulator.machine import Machine
from hfr_celery.simulator.scenario import Build, Fate, Timing
from hfr_celery.simulator.workflow import Concurrency, Input, Workflow

__all__ = ["Build", "Concurrency", "Fate", "GitHub", "Input", "Job", "Lab", "Machine", "Timing", "Workflow"]
