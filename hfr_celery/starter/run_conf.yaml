# yaml-language-server: $schema=schemas/plan.json
descriptor:
  Parameters: {release: "1.0"}    # `hfr run --param release=2.0` overrides it

experiments:
  - name: hello
    descriptor: {TestCases: [hello]}
    # node: board                 # with a topology file, HFR reserves a machine for it

# To run a GitHub workflow:
#   1. fill in topologies/board1.yaml.example, and copy it to a .yaml file for each testbed;
#   2. put workflow/lab-test.yml into your repository's .github/workflows/;
#   3. set GITHUB_ACCOUNT, GITHUB_REPO and GITHUB_PAT;
#   4. uncomment the lines below, then `hfr check` and `hfr run`.
#
# workflows:
#   lab-test:
#     runs:
#       - node: board
#         inputs:
#           release: "@[Params.release]"
#           suite: [boot, network, storage, power]    # one run for each
#           serial_port: "@{serial_port}"             # from the testbed's file
#         params: {prio: 5, repeat: 1, estimate: 60}
#     parameters:
#       name: "lab-test-{suite}"
#       ref: main
#       testbed_input: testbed    # HFR reserves a testbed for each run, and sends its name in this input
