"""The tick, the scheduler, and the end of a campaign."""
