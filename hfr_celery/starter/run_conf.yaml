# yaml-language-server: $schema=schemas/plan.json
descriptor:
  Parameters: {release: "1.0"}    # `hfr run --param release=2.0` overrides it

experiments:
  - name: hello
    descriptor: {TestCases: [hello]}
    # node: 2n-lab                # with a topology file, HFR reserves a machine for it

# To run a GitHub workflow:
#   1. fill in topologies/lf_2n_lab_testbed1.yaml.example, and drop the .example;
#   2. put workflow/lab-test.yml into your repository's .github/workflows/;
#   3. set GITHUB_ACCOUNT, GITHUB_REPO and GITHUB_PAT;
#   4. uncomment the lines below, then `hfr check` and `hfr run`.
#
# workflows:
#   lab-test:
#     runs:
#       - inputs: {node: 2n-lab, release: "@[Params.release]", suite: [smoke, throughput]}
#         params: {prio: 5, repeat: 1, estimate: 60}
#     parameters:
#       name: "lab-test-{suite}-{node}"
#       ref: main
