descriptor:
  Parameters: {branch: rls2606}
workflows:
  perf:
    runs:
      - inputs: {dut: vpp, job_type: iterative, node: 2n-icx, branch: "@[Params.branch]", suite_gen_params: ["#ip4", "#ip6"]}
        params: {prio: 1, repeat: 3, estimate: 0.1}
      - inputs: {dut: dpdk, job_type: iterative, node: 2n-emr, branch: "@[Params.branch]", suite_gen_params: "#l3fwd"}
        params: {prio: 2, repeat: 2, estimate: 0.1}
      - inputs: {dut: vpp, job_type: coverage, node: 3n-emr, branch: "@[Params.branch]", suite_gen_params: "#ipsec"}
        params: {prio: 1, estimate: 0.1}
        after:
          - Task: Run.Message
            Config: {Message: "@{RunUrl} ran on @{Testbed}"}
          - Task: Run.UpgradeVerdict
            Label: Baseline
            Config: {Key: baseline, VerdictOnMissing: Inconclusive}
    parameters:
      name: "csit-{dut}-perf-report-{job_type}-{branch}-{node}"
experiments:
  - name: smoke
    node: 2n-emr
    descriptor: {TestCases: [smoke]}
    params: {prio: 3, estimate: 0.05}
