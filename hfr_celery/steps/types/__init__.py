"""The step types that come with HFR."""
