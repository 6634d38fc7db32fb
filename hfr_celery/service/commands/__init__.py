"""What users ask HFR to change."""
