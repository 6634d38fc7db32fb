"""The records that the rules work on."""
