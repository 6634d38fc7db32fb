"""What users ask HFR to show. Nothing here writes."""
