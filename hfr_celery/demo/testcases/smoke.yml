Version: 2
Name: smoke
Sequence:
  - {Order: 1, Task: Run.Delay, Config: {Time: 2}}
  - {Order: 2, Task: Run.CliExecute, Config: {CWD: "@{TempFolder}", Parameters: "echo link up on @{Testbed}"}}
  - Order: 3
    Task: Run.PublishFromPreviousTaskLog
    Label: Link
    Config: {Pattern: ".*link up", VerdictOnMatch: Pass, VerdictOnNoMatch: Fail}
