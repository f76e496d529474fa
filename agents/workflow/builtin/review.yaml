description: Review the uncommitted changes for faults and for missing tests, side by side with the checks
inputs:
  focus:
    description: what to look at most closely
    default: correctness
steps:
  - id: status
    tool: git_status
  - id: checks
    tool: run_check
    may_fail: true
  - id: faults
    needs: [status]
    agent: moe
    prompt: |
      Review the uncommitted changes, staged or not, and the new files. Look most closely at {{ inputs.focus }}.
      The checks are being run already.

      {{ steps.status.output }}
  - id: gaps
    needs: [status]
    agent: chihiro
    prompt: |
      For each of these changed files, find the tests and the docs that cover it. Report what changed and has none.

      {{ steps.status.output }}
  - id: verdict
    needs: [checks, faults, gaps]
    agent: timbl
    prompt: |
      Say whether these changes are ready to commit, and list what to mend first. Confirm a finding in the code before you repeat it.

      # Checks: {{ steps.checks.status }}
      {{ steps.checks.output }}

      # Review
      {{ steps.faults.output }}

      # Gaps in tests and docs
      {{ steps.gaps.output }}
