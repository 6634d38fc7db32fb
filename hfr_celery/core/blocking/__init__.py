"""Why HFR holds back, and when it goes on."""
