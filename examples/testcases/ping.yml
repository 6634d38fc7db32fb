# Reads a figure from a command's output, and judges it:
#   hfr exec examples/testcases/ping.yml --param max_rtt=10
Version: 2
Name: ping
Sequence:
  - Order: 10
    Label: Ping
    Task: Run.CliExecute
    Config:
      CWD: "@{TempFolder}"
      # `echo` stands in for `ping -c 1 @[Params.host]`, so that the example needs no network.
      Parameters: echo "64 bytes from @[Params.host:192.0.2.1] time=12.5 ms"
  - Order: 11
    Task: Run.PublishFromPreviousTaskLog
    Config:
      Pattern: '.*time=([\d.]+) ms'
      Keys: [[1, rtt]]
      VerdictOnNoMatch: Fail
  - Order: 12
    Task: Run.Evaluate
    Config: {Key: fast_enough, Expression: "@[rtt] <= @[Params.max_rtt:50]"}
  - Order: 13
    Label: Judge
    Task: Run.UpgradeVerdict
    Config: {Key: fast_enough, Pattern: "True", VerdictOnMatch: Pass, VerdictOnNoMatch: Fail}
  - Order: 14
    Task: Run.Message
    Config: {Message: "@[Params.host:192.0.2.1] answers in @[rtt] ms"}
