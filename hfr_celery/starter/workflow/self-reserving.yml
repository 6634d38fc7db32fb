# A workflow whose job picks and reserves its own testbed, as CSIT's do. Its plan has no testbed_input.
name: self-reserving
# HFR finds its runs by the id at the end of the title.
run-name: self-reserving-${{ inputs.suite }}-${{ inputs.node }}-${{ inputs.hfr_run_id }}

on:
  workflow_dispatch:
    inputs:
      node: {required: true, type: choice, options: [2n-lab]}
      release: {required: true, type: string}
      suite: {required: true, type: string}
      hfr_run_id: {required: true, type: string}

jobs:
  test:
    runs-on: self-hosted  # a runner that can reach the testbeds by SSH
    timeout-minutes: 1440  # for the wait and the tests together; GitHub's default ends a job after six hours
    env:
      NODE: ${{ inputs.node }}
      RELEASE: ${{ inputs.release }}
      SUITE: ${{ inputs.suite }}
      # The reservation's file must end with the run's id.
      RESERVATION: /tmp/reservation_dir/self-reserving-${{ github.run_id }}
    steps:
      - name: Reserve the first free testbed
        run: |
          case "$NODE" in  # each node's traffic generators, in the order of their testbeds' names
            2n-lab) generators=(ssh://tester@127.0.0.1:22) ;;
          esac
          failed_rounds=0
          while ((failed_rounds < 3)); do
            failed_rounds=$((failed_rounds + 1))
            for generator in "${generators[@]}"; do
              status=0
              ssh -o BatchMode=yes -o ConnectTimeout=30 "$generator" \
                "test -d /tmp/reservation_dir && exit 75; mkdir /tmp/reservation_dir && touch $RESERVATION" || status=$?
              case $status in
                0) echo "GENERATOR=$generator" >> "$GITHUB_ENV"; exit 0 ;;
                75) failed_rounds=0; echo "$generator is busy" ;;  # only a busy testbed is worth a long wait
                *) echo "::warning::$generator cannot be reserved (status $status)" ;;
              esac
            done
            sleep $((failed_rounds ? 10 : 180))
          done
          echo "::error::No testbed of $NODE can be reached and reserved"
          exit 1

      - name: Test
        run: echo "Put the tests of $RELEASE, suite $SUITE, on $GENERATOR here"

      - name: Release the testbed
        if: always() && env.GENERATOR != ''
        run: ssh -o BatchMode=yes "$GENERATOR" "rm $RESERVATION && rmdir /tmp/reservation_dir"
