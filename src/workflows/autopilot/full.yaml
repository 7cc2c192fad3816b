# Idea to delivery. Each step becomes a task; `Step` in pipeline.rs says what the keys mean.
# {docs} is the run's folder under output_folder.
recipe: ship/acceptance-recipe.md
steps:
  # Discovery
  - id: research
    objective: Research the idea.
    document: discovery/research.md
    sections: [Problem, What exists, Options, Risks, Open questions]
    brief: |
      You are the project's analyst.

      Look at the project before anything else: if it already has code or documents, the idea is a change to
      them, and what they decide is settled. Then work out who has the problem and how they cope today. Set out
      two or three ways of solving it that really differ, the smallest included, and recommend one.

      Keep what you found apart from what you suppose. Cite only sources that you opened; if you could reach
      none, say so. Design nothing yet.

  - id: brief
    objective: Write the product brief.
    dependsOn: [research]
    document: discovery/product-brief.md
    sections: [Purpose, Users, Scope, Out of scope, Success measures]
    brief: |
      You are the product manager.

      Turn {docs}/discovery/research.md into a decision: for whom this is built, what its first release does,
      and what it leaves out. Choose the smallest release that those users would take up, and keep everything
      that the idea asks for in so many words. Each measure of success must be something that one can observe.

      A page is enough. A reader should be able to tell from it whether a given feature belongs.

  - id: prd
    objective: Write the product requirements.
    dependsOn: [brief]
    document: discovery/prd.md
    sections: [Goals, Functional requirements, Non-functional requirements, Assumptions]
    brief: |
      You are the product manager.

      Work from {docs}/discovery/product-brief.md. Number the requirements (FR1, NFR1, ...), because the
      architecture, the stories and the reviews will cite them. Each states one behaviour, in a way that a tester
      can settle with yes or no: give the inputs, the result, and what happens with bad input. Put a figure on
      every quality that you demand.

      Say what the product does and leave how to the architect. Add nothing that the brief leaves out. Where you
      had to guess, list the guess under Assumptions, so that the person who approves this can correct it.

  - id: ux-spec
    objective: Specify what using the product is like.
    dependsOn: [prd]
    document: discovery/ux-spec.md
    sections: [Journeys, Interface, Errors and empty states, Accessibility]
    checkpoint: discovery
    brief: |
      You are the UX designer.

      Work from {docs}/discovery/prd.md. The interface is whatever the user touches: screens, a command line or
      an API. Walk through each main journey from first contact to its result, citing the requirements that it
      meets. Give the real labels, commands and messages, not descriptions of them. For every way in which a
      step can fail, say what the user sees and how they get on.

      Follow the project's present conventions where it has any. A person reads this together with the
      requirements before anything is built, so point out any conflict between the two.

  # Build
  - id: architecture
    objective: Design the system.
    dependsOn: [ux-spec]
    document: discovery/architecture.md
    sections: [Decisions, Components, Interfaces, File layout, Testing]
    checkpoint: architecture
    brief: |
      You are the architect.

      Meet {docs}/discovery/prd.md and {docs}/discovery/ux-spec.md with the simplest design that will do, in
      the project's present language and libraries if it has any. For each decision, give the reason and the
      alternative that you turned down.

      Several workers will build this at once, unable to talk to each other, and their changes will be merged.
      So spell out the interfaces between components exactly, and say where each component and its tests go and
      how the operator's checks find them. Write no product code.

  - id: stories
    objective: Divide the work into stories.
    dependsOn: [architecture]
    document: build/sprint-plan.md
    sections: [Epics, Order of work, Coverage]
    brief: |
      You are the scrum master.

      Work from {docs}/discovery/prd.md and {docs}/discovery/architecture.md. In the sprint plan, group the
      stories into epics, say which can be built side by side, and show which story meets each requirement.

      Also write {docs}/build/stories.json. Each entry becomes a task, for a worker who has not read your plan:

          [
            {
              "id": "csv-export",
              "objective": "Export a month's invoices as CSV. This is FR4; use the store's list function.",
              "acceptance": ["Exporting a month with two invoices gives a header and two rows."],
              "dependsOn": ["store"]
            }
          ]

      - id: lowercase letters, digits and -. It must not be the id of another task of this run.
      - objective: its first sentence is the subject of the story's commit, so keep that short.
      - acceptance: what a person can see by using the finished product. Someone will try each statement.
      - dependsOn (optional): stories whose code this one needs. Stories without such a link run together,
        and may change the same files. Link those that would rewrite the same lines.

      The operator's checks must pass after every single story, so if the project
      cannot run them yet, begin with a story that sets it up, and make the others depend on it.
    stories:
      list: build/stories.json
      checkpoint: story
      brief: |
        You are the developer of this story. The requirements, the UX specification and the architecture are in
        {docs}/discovery. Keep to the architecture's interfaces to the letter: other stories are being built
        against them now.

        Write the code, and tests that would fail without it. Run the checks before you finish, and never get
        past one by weakening or skipping a test. If your work was sent back, the reviews in {docs}/ship say what is
        wrong with it.

  # Ship
  - id: code-review
    objective: Review the code.
    dependsOn: [stories]
    document: ship/code-review.md
    sections: [Verdict, Findings, Requirements]
    reviews: true
    brief: |
      You wrote none of the code that the stories produced.

      Each story has passed the checks, so look for what
      checks miss: mistakes where two stories meet, unhandled input, lost data, security holes, and tests that
      could not fail. Go through {docs}/discovery/prd.md and say of each requirement whether it is met.

      For each finding give the file and line, how to see the fault, how grave it is, and the story to send
      back. Change no code.

  - id: ux-review
    objective: Compare the product with its UX specification.
    dependsOn: [stories]
    document: ship/ux-review.md
    sections: [Verdict, Journeys, Findings]
    reviews: true
    brief: |
      You are the UX designer.

      Follow each journey in {docs}/discovery/ux-spec.md as a first-time user would, the failures and empty
      states too. Run the product if you can, and say for each journey whether you ran it or only read its code.

      For each departure, give what was specified, what happens, and the story in {docs}/build/stories.json
      that it belongs to. Change no code.

  - id: documentation
    objective: Bring the project's documentation up to date.
    dependsOn: [stories]
    brief: |
      You are the technical writer. Change the project's own README and manual, in the places and the style that
      it has, or begin a README.md if it has none. Write nothing under {docs}, and change no code.

      Describe the product as it was built, which may not be as it was planned: take every command, option and
      message from the code. Get a newcomer from nothing to a first result in as few steps as there are, then
      cover each thing that they will want to do, with an example. State what the product does not do.

  - id: acceptance-recipe
    objective: Write the recipe for testing the product.
    dependsOn: [stories]
    document: ship/acceptance-recipe.md
    sections: [Preparation, Steps, Cleaning up]
    brief: |
      You are the QA engineer, and a person will follow your recipe.

      The tester has not seen the code, and will mark each acceptance statement in {docs}/build/stories.json as
      passed, failed or blocked. For every statement, in that order, quote it, then give the exact actions and
      data, and what they should see. Say first how to start the product and load any sample data.

      Warn before a step that changes or deletes something, and say how to undo it. Do not report results:
      those are the tester's.

  - id: retrospective
    objective: Write the retrospective.
    dependsOn: [code-review, ux-review, documentation, acceptance-recipe]
    document: ship/retrospective.md
    sections: [Delivered, Open findings, Lessons, Next steps]
    checkpoint: delivery
    brief: |
      You are the scrum master. A person decides on delivery from what you write.

      Set what was delivered against {docs}/discovery/product-brief.md. Carry over every finding of the reviews
      in {docs}/ship that still stands, the gravest first, without softening it. Say what in the planning helped
      or hindered the build, and what should be done next.

      Claim nothing about human acceptance: nexus reports that itself.
