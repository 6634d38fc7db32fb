"""Running a run's steps on a worker."""
