description: Reproduce a bug with a failing test, mend its cause, and run the checks
inputs:
  bug:
    description: what goes wrong, and how to see it
steps:
  - id: reproduce
    agent: wayne
    prompt: |
      Write the smallest test that fails because of this bug, and run it to see it fail. Do not mend the bug.
      Report the test's name and the command that runs it.

      {{ inputs.bug }}
  - id: cause
    agent: chihiro
    prompt: |
      Find the code that causes this bug, and any other place with the same fault.

      {{ inputs.bug }}
  - id: mend
    needs: [reproduce, cause]
    agent: kamaji
    prompt: |
      Mend this bug at its cause, so that the new test passes unchanged.

      {{ inputs.bug }}

      # The test
      {{ steps.reproduce.output }}

      # The cause
      {{ steps.cause.output }}
  - id: checks
    needs: [mend]
    tool: run_check
