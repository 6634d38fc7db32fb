"""HFR runs a release's test plan on scarce hardware testbeds."""
