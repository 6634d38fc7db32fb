"""The slow work that is kept away from the scheduler: exports, the forecast and notifications."""
