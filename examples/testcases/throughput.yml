# Measures in a loop, chooses a verdict, and gathers its samples even if it is cancelled:
#   hfr exec examples/testcases/throughput.yml --param trials=5
Version: 2
Name: throughput
Sequence:
  - Order: 20
    Label: Trials
    Task: Flow.Repeat
    Config: {Times: "@[Params.trials:3]"}
    Children:
      - Task: Run.CliExecute
        Config:
          CWD: "@{TempFolder}"
          # `echo` stands in for a traffic generator.
          Parameters: echo "trial @{Iter1} $((930 + 5 * @{Iter0})) Mbit/s" | tee -a samples.txt
      - Task: Run.PublishFromPreviousTaskLog
        Config: {Pattern: '.* (\d+) Mbit/s', Keys: [[1, rate]]}
      - Task: Run.Evaluate
        Config: {Key: best, Expression: "max(@[best:0], @[rate])"}
  - Order: 21
    Label: Judge
    Task: Flow.Select
    Config:
      Conditions:
        - Evaluate: "@[best] >= @[Params.min_rate:900]"
    Children:
      - Task: Run.UpgradeVerdict
        Config: {Key: best, VerdictOnMatch: Pass}
      - Task: Run.UpgradeVerdict
        Config: {Key: best, VerdictOnMatch: Fail, VerdictOnMissing: Inconclusive}
  - Order: 22
    Task: Run.Message
    Config: {Message: "the best rate is @[best] Mbit/s"}
  - Order: 90
    Label: Gather
    Task: Run.CompressFiles
    Config:
      Files: ["@{TempFolder}/samples.txt"]
      Output: "@{TempFolder}/throughput.zip"
      NoStop: True
