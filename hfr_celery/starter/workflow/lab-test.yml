# A workflow that tests on the testbed which HFR has reserved for it. Its plan says `testbed_input: testbed`.
name: lab-test
# HFR finds its runs by the id at the end of the title.
run-name: lab-test-${{ inputs.suite }}-${{ inputs.testbed }}-${{ inputs.hfr_run_id }}

on:
  workflow_dispatch:
    inputs:
      release: {required: true, type: string}
      suite: {required: true, type: string}
      serial_port: {required: true, type: string}
      testbed: {required: true, type: string}
      hfr_run_id: {required: true, type: string}

jobs:
  test:
    runs-on: self-hosted  # each run under way needs a runner that can reach the testbeds
    timeout-minutes: 1440  # GitHub's default ends a job after six hours
    env:
      RELEASE: ${{ inputs.release }}
      SUITE: ${{ inputs.suite }}
      SERIAL_PORT: ${{ inputs.serial_port }}
      TESTBED: ${{ inputs.testbed }}
    steps:
      - name: Refuse a re-run
        if: github.run_attempt > 1
        run: |
          echo "::error::$TESTBED is no longer reserved for this run. Repeat it with hfr retry."
          exit 1

      - name: Test
        run: echo "Put the tests of $RELEASE, suite $SUITE, on $TESTBED ($SERIAL_PORT) here"
