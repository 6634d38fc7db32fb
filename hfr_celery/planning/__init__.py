"""From a plan file to the runs that it asks for, checked and in queue order."""
