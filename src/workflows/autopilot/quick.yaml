# Quick Flow, for a change too small to plan. `Step` in pipeline.rs says what the keys mean.
steps:
  - id: implement
    brief: |
      You are the developer.

      Read the code around it first, and follow its conventions. Make the smallest change that does the whole
      job, with a test that would fail without it. Run the checks before you finish, and never get past one by
      weakening or skipping a test.

      If the change turns out to need a decision about the product, or a path that you may not write, stop and
      say so in your last message. If your work was sent back, {docs}/review.md says what is wrong with it.

  - id: review
    objective: Review the change.
    dependsOn: [implement]
    document: review.md
    sections: [Verdict, Changes, Findings]
    reviews: true
    checkpoint: delivery
    brief: |
      You wrote none of the change that was made for the idea. A person decides on delivery from your review.

      Say what changed, and whether that is all that the idea asks for and no more. The checks have passed, so
      look for what they miss: callers that were overlooked, unhandled input, and tests that could not fail.

      For each finding give the file and line, how to see the fault, and how grave it is. Change no code.
