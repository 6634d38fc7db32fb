# The demo's runs take seconds, not hours, so HFR's own times are short too.
sleep_interval: 1
settle_time: 5
github_writes_per_minute: 600
re_run_canceled: true
run_config: run_conf.yaml
dir_testbeds: topologies
