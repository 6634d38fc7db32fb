"""The part of GitHub's REST API that a scheduler of workflow runs uses."""
