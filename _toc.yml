format: jb-book
root: book/index
parts:
  - caption: Taxi drivers
    numbered: 1
    chapters:
      - glob: notebooks/0[1-6]_*
  - caption: Ms. Pac-Man
    numbered: 1
    chapters:
      - glob: notebooks/0[7-9]_*
      - glob: notebooks/1[01]_*
  - caption: Your own work
    numbered: 1
    chapters:
      - glob: notebooks/1[23]_*
  - caption: Explanations at work
    numbered: 1
    chapters:
      - glob: notebooks/1[4-6]_*
  - caption: Check it, teach it
    chapters:
      - file: book/claims
      - file: book/reviewers
      - file: book/teaching
      - file: book/data
  - caption: Look it up
    chapters:
      - file: book/notation
      - file: book/glossary
      - file: book/your_data
      - file: book/report
      - file: book/advice
      - file: book/taxi_reference
      - file: book/explain_reference
      - file: book/pacman_reference
      - file: book/performance
      - file: book/commands
      - file: book/api
      - file: book/contributing
      - file: book/references
