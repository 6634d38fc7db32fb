# yaml-language-server: $schema=schemas/settings.json
run_config: run_conf.yaml
dir_testbeds: topologies
dir_testcases: testcases

sleep_interval: 30      # seconds between looks at GitHub; a freed machine is noticed at once
re_run_canceled: true   # run a cancelled run again, up to nr_of_re_runs times
nr_of_re_runs: 3
max_waiting_time: 600   # minutes that a started run may go without a testbed

# Nodes without topology files, such as cloud ones, and how many runs fit on each at once:
# slots: {2n-aws: 2}
