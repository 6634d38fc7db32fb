# yaml-language-server: $schema=../schemas/testcase.json
Version: 2
Name: hello
Sequence:
  - Order: 1
    Task: Run.CliExecute
    Config:
      CWD: "@{TempFolder}"
      Parameters: echo "hello from release @[Params.release:unknown]"
  - Order: 2
    Task: Run.PublishFromPreviousTaskLog
    Label: Greeting
    Config: {Pattern: ".*hello from", VerdictOnMatch: Pass, VerdictOnNoMatch: Fail}
