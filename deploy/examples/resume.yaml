# The second step fails halfway through. Its half-written file is undone, and the
# plan stops with the command that goes on. The first step does not run again.
#
#   agentsctl run deploy/examples/resume.yaml
#   REVIEWER=me agentsctl plan resume ID
name: resume
steps:
  - name: draft
    run: echo "Release notes" > notes.txt

  - name: sign
    run: |
      printf 'Reviewed by ' >> notes.txt
      echo "${REVIEWER:?is not set; set it and resume}" >> notes.txt

  - name: publish
    run: cat notes.txt
